#pragma once

// The metric of pairwise and knn: what the options, the input and its header say of it.

#include <optional>
#include <string>
#include <vector>

#include "io/matrices/matrix_sets.hpp"
#include "io/results/result_writer.hpp"
#include "metrics/plan.hpp"

namespace gpudist {

struct MetricOptions {
  std::optional<std::string> text;
  std::optional<Source> weights;
  std::optional<bool> packed;
  bool degrees = false;
};

/// A checked metric, and the rows as it takes them.
struct DistanceMetric {
  /// Refuses input that the metric could take in two ways, naming the option that tells.
  static DistanceMetric of(const MetricOptions& options, const io::DistanceSets& input);

  bool is_bits() const;
  void record(io::ResultWriter& result) const;
  /// "weighted cosine, 19 x float32".
  std::string describe() const;

  std::string text;
  io::NumberRows rows;  ///< as stored, or as bytes for a metric of packed bits
  std::vector<double> weights;
  bool packed = false;
  bool degrees = false;
  metrics::Plan plan;
};

}  // namespace gpudist
