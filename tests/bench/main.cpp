// Times one job of the library per call. bench/benchmark.py runs it, beside the peers.

#include <algorithm>
#include <iostream>
#include <vector>

#include "jobs.hpp"

namespace gpudist::bench {

cpu::Options Arguments::cpu_options() const {
  cpu::Options options;
  if (values.contains("threads")) options.threads = static_cast<int>(number("threads"));
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (values.contains("kernel") && text("kernel") == name(set)) options.instruction_set = set;
  }
  return options;
}

cuda::Options Arguments::gpu_options() const {
  cuda::Options options;
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if (values.contains("kernel") && text("kernel") == name(kernel)) options.kernel = kernel;
  }
  return options;
}

void report_median(const std::function<Timings()>& run, double Timings::*phase) {
  const std::string kernel = run().kernel;
  std::vector<double> seconds;
  const Stopwatch stopwatch;
  while (seconds.empty() || stopwatch.seconds() < (seconds.size() < 3 ? 0.5 : 0.2)) {
    seconds.push_back(run().*phase);
  }
  std::ranges::sort(seconds);
  std::cout << R"({"kernel": ")" << kernel << R"(", "seconds": )" << seconds[seconds.size() / 2]
            << "}\n";
}

}  // namespace gpudist::bench

int main(int argc, char** argv) try {
  using namespace gpudist::bench;
  Arguments arguments;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const std::size_t sign = word.find('=');
    arguments.values[word.substr(0, sign)] = word.substr(sign + 1);
  }
  const std::map<std::string, std::function<void(const Arguments&)>> jobs{
      {"limits", [](const Arguments&) { report_limits(); }},
      {"featmatch", time_featmatch},
      {"lasso", time_lasso},
      {"match2nn", time_match2nn},
      {"pairwise", time_pairwise},
      {"knn", time_knn},
      {"expdist", time_expdist},
      {"expdist-matrix", time_expdist_matrix}};
  jobs.at(arguments.text("job"))(arguments);
} catch (const std::exception& error) {
  std::cerr << "gpudist_bench: " << error.what() << '\n';
  return 1;
}
