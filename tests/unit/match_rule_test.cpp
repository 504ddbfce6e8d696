#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/catch.hpp"
#include "support/descriptors.hpp"

namespace gpudist::test {
namespace {

bool passes_ratio(const char* ratio, double best, double second) {
  const MatchRule rule{.ratio = UnitDecimal::parse(ratio), .distance = Distance::euclidean};
  return rule.accepts(best, second, 9, 9);
}

}  // namespace

TEST_CASE("The L2 ratio test is exact, with the ratio as typed") {
  for (const double scale : {0x1p-1000, 1.0, 3e9, 0x1p900}) {
    CAPTURE(scale);
    REQUIRE_FALSE(passes_ratio("0.8", 48 * scale, 75 * scale));
    REQUIRE(passes_ratio("0.800000000000000001", 48 * scale, 75 * scale));
    REQUIRE_FALSE(passes_ratio("0.799999999999999999", 48 * scale, 75 * scale));
    REQUIRE(passes_ratio("0.8", std::nextafter(48 * scale, 0), 75 * scale));
  }
  for (int percent = 1; percent <= 100; ++percent) {
    const std::string ratio = std::to_string(percent) + "e-2";
    const double boundary = 7 * percent * percent;
    REQUIRE_FALSE(passes_ratio(ratio.c_str(), boundary, 70'000));
    REQUIRE(passes_ratio(ratio.c_str(), std::nextafter(boundary, 0), 70'000));
  }
  // The double nearest to 1e36 is above it.
  REQUIRE(passes_ratio("1e-18", 1, 1e36));
  REQUIRE_FALSE(passes_ratio("1e-18", 1, std::nextafter(1e36, 0)));
  REQUIRE_FALSE(passes_ratio("1", 0, 0));
  REQUIRE(passes_ratio("1e-18", 0, 5e-324));
}

TEST_CASE("hloc's ratio test passes on its boundary, and is skipped for an image of one row") {
  const MatchRule rule = hloc_rule({.ratio = UnitDecimal::parse("0.5")});
  REQUIRE(rule.accepts(-0.875, -0.5, 2, 2));
  REQUIRE_FALSE(rule.accepts(-0.874, -0.5, 2, 2));
  REQUIRE(rule.accepts(-0.874, -0.5, 1, 2));
  REQUIRE(rule.accepts(-1.001, -1.001, 2, 2));
  REQUIRE(distance_of(Distance::hloc, -1.001) == 0);
}

TEST_CASE("COLMAP's angle is the arc cosine, and a missing second neighbour is at a right angle") {
  constexpr double kOne = 512 * 512;
  double worst = 0;
  for (int dot = -50; dot < kOne + 50; dot += 7) {
    const double angle = std::acos(std::clamp(dot / kOne, 0.0, 1.0));
    worst = std::max(worst, std::abs(distance_of(Distance::colmap, -dot) - angle));
  }
  REQUIRE(worst < 1e-15);
  const MatchRule rule = colmap_rule({.max_distance = 2});
  REQUIRE(rule.accepts(-kOne * std::cos(1.25), std::nullopt, 1, 1));
  REQUIRE_FALSE(rule.accepts(-kOne * std::cos(1.26), std::nullopt, 1, 1));
}

TEST_CASE("A larger best or a smaller second never turns a failure into a pass") {
  std::vector<double> measures;
  for (const double round : {-3e5, -262'144.0, -2e5, -1.5, -1.0, -0.875, -0.5, 0.0, 12.0, 48.0}) {
    measures.insert(measures.end(),
                    {std::nextafter(round, -1e9), round, std::nextafter(round, 1e9)});
  }
  for (const Recipe recipe : {Recipe::hamming, Recipe::euclidean, Recipe::hloc, Recipe::colmap}) {
    for (const NaiveRule& naive : {NaiveRule{.recipe = recipe, .threshold = 0.5},
                                   {.recipe = recipe, .ratio_percent = 50},
                                   {.recipe = recipe, .max_distance = 0.5}}) {
      const MatchRule rule = rule_of(naive);
      int reversals = 0;
      for (const double other : measures) {
        const auto as_second = [&](double second) { return rule.accepts(other, second, 9, 9); };
        const auto as_best = [&](double best) { return !rule.accepts(best, other, 9, 9); };
        reversals += std::ranges::is_sorted(measures, {}, as_second) ? 0 : 1;
        reversals += std::ranges::is_sorted(measures, {}, as_best) ? 0 : 1;
        reversals += as_second(measures.back()) && !as_second(HUGE_VAL) ? 1 : 0;
      }
      REQUIRE(reversals == 0);
    }
  }
}

TEST_CASE("A rule that names no distance takes that of its search") {
  const MatchRule rule{.ratio = UnitDecimal::parse("0.8")};
  // Squares of 70 and 100 are distances in the ratio 0.84, but counts of bits in the ratio 0.7.
  REQUIRE(rule.choose(TwoMeasured{{3, 4}, {70, 100}}, 9, 9) == -1);
  REQUIRE(rule.choose(TwoNearest{{3, 4}, {70, 100}}, 9, 9) == 3);
  const MatchRule near{.max_distance = 9};
  REQUIRE(near.choose(TwoMeasured{{3, 4}, {70, 100}}, 9, 9) == 3);
  REQUIRE(near.choose(TwoNearest{{3, 4}, {70, 100}}, 9, 9) == -1);
}

TEST_CASE("Memory filled with 0xFF holds no neighbours") {
  TwoMeasured nearest;
  std::memset(static_cast<void*>(&nearest), 0xFF, sizeof nearest);
  REQUIRE(MatchRule{}.choose(nearest, 1, 0) == -1);
  nearest.offer(5, -2);
  nearest.offer(9, -3);
  nearest.offer(4, -2);
  REQUIRE(nearest == TwoMeasured{{9, 4}, {-3, -2}});
}

}  // namespace gpudist::test
