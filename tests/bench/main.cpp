// Repeats one call of gpudist::solve on a file, with a context that stays warm, and prints the
// median of each phase as JSON. The first run writes `out`, which the Python half checks.

#include <algorithm>
#include <iostream>
#include <map>

#include "gpudist/gpudist.hpp"
#include "limits.hpp"

namespace gpudist::bench {
namespace {

/// The `name=value` words of the command line.
struct Arguments : std::map<std::string, std::string> {
  bool is_set(const std::string& name) const { return contains(name) && at(name) == "True"; }
  std::optional<Source> source(const std::string& name) const {
    return contains(name) ? std::optional(open(at(name))) : std::nullopt;
  }
  bool is_single() const { return contains("precision") && at("precision") == "float32"; }
};

Context context_for(const Arguments& arguments) {
  Context context{arguments.at("device") == "cuda" ? Context::Device::cuda : Context::Device::cpu};
  if (arguments.contains("threads")) context.threads = std::stoi(arguments.at("threads"));
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if (arguments.contains("kernel") && arguments.at("kernel") == name(kernel))
      context.kernel = kernel;
  }
  if (arguments.is_set("avx2")) context.instruction_set = cpu::InstructionSet::avx2;
  return context;
}

/// Of the first `queries`, if that is given. An `index` is made by the first call.
Timings search(Context& context, std::optional<KnnIndex>& index, const Arguments& given,
               const Output& output) {
  const Knn training{.train = open(given.at("in") + ":/train"), .metric = given.at("metric")};
  Knn job = given.is_set("index") ? Knn{} : training;
  job.query = open(given.at("in") + ":/query");
  job.k = std::stoll(given.at("k"));
  if (given.contains("queries")) job.query->table.rows = {0, std::stoll(given.at("queries"))};
  if (!given.is_set("index")) return solve(context, job, output).timings;
  if (!index) index.emplace(context, training);
  return index->knn(context, job, output).timings;
}

Timings run(Context& context, std::optional<KnnIndex>& index, const Arguments& given,
            const Output& output) {
  const std::string& job = given.at("job");
  const std::optional<Source> in = given.source("in");
  const MatchTests tests{.mutual = given.is_set("mutual"), .nearest = given.is_set("nearest")};
  if (job == "match2nn")
    return solve(context, Match2nn{.in = in, .metric = MatchMetric::hamming}, output).timings;
  if (job == "featmatch")
    return solve(context,
                 Featmatch{.in = in,
                           .pairs = given.source("pairs"),
                           .tests = tests,
                           .verify = given.is_set("verify")},
                 output)
        .timings;
  if (job == "knn") return search(context, index, given, output);
  if (job == "pairwise") {
    const ScalarType type = given.is_single() ? ScalarType::float32 : ScalarType::float64;
    return solve(context,
                 Pairwise{.in = in,
                          .metric = given.at("metric"),
                          .weights = given.source("weights"),
                          .precision = type},
                 output)
        .timings;
  }
  if (job == "expdist") {
    const CostOptions cost{.precision = given.is_single() ? Precision::float32 : Precision::float64,
                           .dense = given.is_set("dense")};
    return solve(context, Expdist{.in = in, .cost = cost}, output).timings;
  }
  if (job != "lasso") throw InputError("there is no job ", job);
  return solve(context,
               Lasso{.in = in,
                     .groups = given.at("groups"),
                     .broadcast = given.is_set("broadcast"),
                     .prox = given.is_set("prox")},
               output)
      .timings;
}

/// As harness.py times the peers: for 0.2 s, or for up to a second to make three runs.
void report_medians(const Arguments& arguments) {
  Context context = context_for(arguments);
  std::optional<KnnIndex> index;
  std::cout << R"({"kernel": ")"
            << run(context, index, arguments, {.out = arguments.at("out")}).kernel << '"';
  std::map<std::string, std::vector<double>> phases;
  double spent = 0;
  for (int runs = 0; spent < (runs < 3 ? 1 : 0.2); ++runs) {
    const Timings timings = run(context, index, arguments, {.sink = [](const Block&) {}});
    for (const auto& [phase, seconds] : timings.phases()) phases[phase].push_back(seconds);
    spent += timings.total;
  }
  for (auto& [phase, seconds] : phases) {
    std::ranges::sort(seconds);
    std::cout << ", \"" << phase << "\": " << seconds[seconds.size() / 2];
  }
  std::cout << "}\n";
}

}  // namespace
}  // namespace gpudist::bench

int main(int argc, char** argv) try {
  using namespace gpudist::bench;
  Arguments arguments;
  for (const std::string word : std::span(argv + 1, argc - 1)) {
    const std::size_t sign = word.find('=');
    arguments[word.substr(0, sign)] = word.substr(sign + 1);
  }
  arguments.at("job") == "limits" ? report_limits() : report_medians(arguments);
} catch (const std::exception& error) {
  std::cerr << "gpudist_bench: " << error.what() << '\n';
  return 1;
}
