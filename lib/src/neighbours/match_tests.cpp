#include "neighbours/match_tests.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/neighbours/descriptors.hpp"
#include "neighbours/cpu/descriptors.hpp"

namespace gpudist {
namespace {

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

MatchMetric metric_for(std::span<const io::MatrixSource> sets) {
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
  throw InputError(
      unlike_bits->name, " is ", shape_and_type(*unlike_bits),
      ", which could be numbers or packed bits; add `metric = l2` or `metric = hamming`");
}

std::string metric_name(const MatchRule& rule) {
  return std::array{"hamming", "l2", "hloc", "colmap"}.at(static_cast<std::size_t>(rule.distance));
}

}  // namespace

MatchRule rule_of(const MatchTests& tests) {
  require_field(std::isfinite(tests.threshold.value_or(0)), "threshold", "finite");
  require_field(!tests.ratio || tests.ratio->units > 0, "ratio", "above 0");
  require_field(tests.max_distance.value_or(0) >= 0, "max_distance", "0 or more");
  return {tests.threshold, tests.ratio, tests.max_distance, tests.mutual};
}

MatchRule rule_for(std::optional<MatchMetric> metric, const MatchTests& tests,
                   std::span<const io::MatrixSource> sets) {
  MatchRule rule = rule_of(tests);
  const bool are_bits = (metric ? *metric : metric_for(sets)) == MatchMetric::hamming;
  if (are_bits) rule.distance = Distance::hamming;
  if (tests.nearest || !numeric_tests(rule).empty()) return rule;
  if (are_bits) {
    rule.threshold = 5;
  } else {
    rule.ratio = 0.8;
  }
  return rule;
}

std::string describe(const MatchRule& rule, const std::string& layout) {
  std::vector parts{(metric_of(rule.distance) == Metric::dot ? "rule " : "") + metric_name(rule),
                    layout};
  for (const auto& [test, value] : numeric_tests(rule))
    parts.push_back(concat(test, " ", shortest_text(value)));
  if (numeric_tests(rule).empty()) parts.emplace_back("nearest");
  if (rule.mutual) parts.emplace_back("mutual");
  return join(parts, ", ");
}

void record(const MatchRule& rule, io::ResultWriter& result) {
  const bool has_rule = metric_of(rule.distance) == Metric::dot;
  if (has_rule) result.attribute("metric", "dot");
  result.attribute(has_rule ? "rule" : "metric", metric_name(rule));
  for (const auto& [test, value] : numeric_tests(rule)) result.attribute(test, value);
  result.attribute("mutual", rule.mutual);
}

Estimate estimate_of(double comparisons, Index rows, const DescriptorFormat& format) {
  return {.cpu = comparisons / cpu::estimated_rate(format),
          .gpu = comparisons / cuda::estimated_rate(format),
          .uploaded_bytes = static_cast<double>(rows) * static_cast<double>(format.row_bytes())};
}

}  // namespace gpudist
