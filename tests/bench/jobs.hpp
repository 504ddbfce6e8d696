#pragma once

#include <functional>
#include <map>
#include <string>

#include "gpudist/core/types.hpp"
#include "core/stopwatch.hpp"
#include "gpudist/context.hpp"

namespace gpudist::bench {

/// The `name=value` words of the command line.
struct Arguments {
  std::map<std::string, std::string> values;

  const std::string& text(const std::string& name) const { return values.at(name); }
  Index number(const std::string& name) const { return std::stoll(text(name)); }
  bool on_gpu() const { return text("device") == "cuda"; }
  /// These honour `kernel` and `threads`, where given.
  cpu::Options cpu_options() const;
  cuda::Options gpu_options() const;
};

/// Repeats a run as harness.py does, and prints its kernel and the median of `phase` as JSON.
void report_median(const std::function<Timings()>& run, double Timings::*phase = &Timings::compute);

/// Prints as JSON what this machine's CPU and GPU can do at best.
void report_limits();

// Each times one job on random data, and throws if its result is wrong.
void time_featmatch(const Arguments& arguments);
void time_lasso(const Arguments& arguments);
void time_match2nn(const Arguments& arguments);
void time_pairwise(const Arguments& arguments);
void time_knn(const Arguments& arguments);
void time_expdist(const Arguments& arguments);
void time_expdist_matrix(const Arguments& arguments);

}  // namespace gpudist::bench
