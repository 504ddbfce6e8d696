#pragma once

// What match2nn and featmatch share.

#include "gpudist/gpudist.hpp"
#include "io/matrices/matrix_source.hpp"
#include "job/run.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist {

/// The tests as they were given.
MatchRule rule_of(const MatchTests& tests);

/// The metric that was asked for, or else the one that the sets' types and widths show, with the
/// tests that were asked for, or else its usual one. Refuses integers that could be either.
MatchRule rule_for(std::optional<MatchMetric> metric, const MatchTests& tests,
                   std::span<const io::MatrixSource> sets);

/// "hamming, 512 bits, threshold 5, mutual", for the summary.
std::string describe(const MatchRule& rule, const std::string& layout);

/// Stores the metric and the rule as attributes.
void record(const MatchRule& rule, io::ResultWriter& result);

/// For so many comparisons among `rows` rows in all.
Estimate estimate_of(double comparisons, Index rows, const DescriptorFormat& format);

}  // namespace gpudist
