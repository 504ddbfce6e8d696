#include "neighbours/match_tests.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "option_values.hpp"

namespace gpudist {
namespace {

UnitDecimal as_ratio(const std::string& text) {
  const std::optional<UnitDecimal> ratio = UnitDecimal::parse(text);
  if (!ratio || ratio->units == 0) {
    throw InputError("expected a decimal above 0 and at most 1, such as 0.8");
  }
  return *ratio;
}

UnitDecimal as_ratio_of_confidence(const std::string& text) {
  const std::optional<UnitDecimal> confidence = UnitDecimal::parse(text);
  if (!confidence || confidence->units == UnitDecimal::kOne) {
    throw InputError("expected a decimal from 0 to below 1, such as 0.2");
  }
  return confidence->complement();
}

std::vector<std::pair<std::string, double>> numeric_tests(const MatchRule& rule) {
  std::vector<std::pair<std::string, double>> tests;
  if (rule.threshold) tests.emplace_back("threshold", *rule.threshold);
  if (rule.ratio) tests.emplace_back("ratio", rule.ratio->value());
  if (rule.max_distance) tests.emplace_back("max_distance", *rule.max_distance);
  return tests;
}

/// Those of BRIEF, ORB, AKAZE, BRISK and FREAK.
bool has_size_of_binary_descriptor(const io::MatrixSource& set) {
  constexpr std::array kTypes{ScalarType::uint8, ScalarType::uint16, ScalarType::uint32,
                              ScalarType::uint64};
  constexpr std::array<Index, 4> kBytes{16, 32, 61, 64};
  return std::ranges::count(kTypes, set.type) > 0 &&
         std::ranges::count(kBytes, set.rows.row_bytes) > 0;
}

bool could_be_sift(const io::MatrixSource& set) {
  const auto is_no_byte = [](Index /*column*/, double value) { return value < 0 || value > 255; };
  return set.columns == 128 && (set.type == ScalarType::uint8 || !io::first_value(set, is_no_byte));
}

}  // namespace

void MatchOptions::declare(Subcommand& subcommand) {
  const auto as_metric = one_of<MatchMetric>(
      {{"hamming", MatchMetric::hamming}, {"bits", MatchMetric::hamming}, {"l2", MatchMetric::l2}});
  subcommand.heading("Matching (d1 is the best distance, d2 the second best)")
      .option("`metric`", "NAME", into(metric, as_metric),
              "l2 (default for floats and SIFT), or hamming or bits (for booleans and for\n"
              "unsigned rows of 16, 32, 61 or 64 bytes)")
      .option("`threshold`", "T", into(tests.threshold, as_number),
              "Accept if d2 - d1 > T (5 for hamming, if no test is given)")
      .option("`ratio`", "R", into(tests.ratio, as_ratio),
              "Accept if d1 < R * d2 (0.8 for l2, if no test is given)")
      .option("`confidence`", "C", into(tests.ratio, as_ratio_of_confidence),
              "The same as `ratio` 1-C")
      .option("`max_distance`", "D", into(tests.max_distance, as_non_negative), "Accept if d1 <= D")
      .flag("`mutual`", tests.mutual, "Accept if the reverse search agrees, by the same tests")
      .flag("`nearest`", nearest, "Apply no test unless one is given")
      .excludes("`ratio`", {"`confidence`"});
}

MatchMetric MatchOptions::metric_for(std::span<const io::MatrixSource> sets) const {
  if (metric) return *metric;
  const auto any = [&](auto test) { return std::ranges::any_of(sets, test); };
  if (any([](const auto& set) { return is_float(set.type); })) return MatchMetric::l2;
  // Rows of unequal columns fit only as bits.
  if (any([&](const auto& set) {
        return set.type == ScalarType::boolean || set.columns != sets[0].columns;
      })) {
    return MatchMetric::hamming;
  }
  const auto first_without = [&](bool (*test)(const io::MatrixSource&)) {
    return std::ranges::find_if(sets,
                                [&](const auto& set) { return set.rows.rows > 0 && !test(set); });
  };
  const auto unlike_bits = first_without(has_size_of_binary_descriptor);
  if (unlike_bits == sets.end()) return MatchMetric::hamming;
  if (first_without(could_be_sift) == sets.end()) return MatchMetric::l2;
  throw InputError(unlike_bits->name, " is ", shape_and_type(*unlike_bits),
                   ", which could be numbers or packed bits; add `metric = l2` or `metric = hamming`");
}

MatchRule MatchOptions::rule_for(MatchMetric chosen) const {
  MatchRule rule = tests;
  rule.distance = chosen == MatchMetric::hamming ? Distance::hamming : Distance::euclidean;
  if (nearest || !numeric_tests(rule).empty()) return rule;
  if (chosen == MatchMetric::hamming) {
    rule.threshold = 5;
  } else {
    rule.ratio = as_ratio("0.8");
  }
  return rule;
}

std::string name(MatchMetric metric) { return metric == MatchMetric::hamming ? "hamming" : "l2"; }

std::string describe(const MatchRule& rule) {
  std::vector<std::string> parts;
  for (const auto& [test, value] : numeric_tests(rule)) {
    parts.push_back(concat(test, " ", shortest_text(value)));
  }
  if (parts.empty()) parts.emplace_back("nearest");
  if (rule.mutual) parts.emplace_back("mutual");
  return join(parts, ", ");
}

void record(MatchMetric metric, const MatchRule& rule, io::Hdf5Result& result) {
  result.attribute("metric", name(metric));
  for (const auto& [test, value] : numeric_tests(rule)) result.attribute(test, value);
  result.attribute("mutual", rule.mutual);
}

}  // namespace gpudist
