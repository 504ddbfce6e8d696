#pragma once

#include <optional>
#include <span>
#include <string>

#include "command_line.hpp"
#include "io/matrices/matrix_source.hpp"
#include "io/results/hdf5_result.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist {

enum class MatchMetric { hamming, l2 };

/// The options that say which neighbours are matches.
struct MatchOptions {
  std::optional<MatchMetric> metric;
  MatchRule tests;
  bool nearest = false;

  void declare(Subcommand& subcommand);

  /// The metric that was asked for, or else the one that the sets' types and widths show. Refuses
  /// integers that could be either.
  MatchMetric metric_for(std::span<const io::MatrixSource> sets) const;
  /// The tests that were asked for, or the metric's usual one.
  MatchRule rule_for(MatchMetric chosen) const;
};

std::string name(MatchMetric metric);

/// "threshold 5, mutual", for the summary.
std::string describe(const MatchRule& rule);

/// Stores the metric and the rule as attributes.
void record(MatchMetric metric, const MatchRule& rule, io::Hdf5Result& result);

}  // namespace gpudist
