#pragma once

// Naive float64 matching of descriptors, sharing no code with the product.

#include <array>
#include <cstdint>
#include <optional>
#include <ostream>
#include <random>
#include <vector>

namespace gpudist::test {

enum class Element { uint8, int8, float16, float32, float64 };
inline constexpr std::array kElements{Element::uint8, Element::int8, Element::float16,
                                      Element::float32, Element::float64};

/// Rows of numbers, as they would be stored.
struct NumberSet {
  Element element = Element::uint8;
  std::int64_t columns = 1;
  std::vector<std::uint8_t> bytes;

  std::int64_t row_bytes() const;
  std::int64_t rows() const { return std::ssize(bytes) / row_bytes(); }
  std::vector<double> values() const;
  NumberSet slice(std::int64_t first, std::int64_t count) const;
  /// Rounds the values to the element type, and clamps them to its range.
  void append(const std::vector<double>& values);
};

enum class Spread {
  plain,
  shifted,       ///< far from the origin
  badly_scaled,  ///< columns of very unequal sizes
  outliers,      ///< a few rows at the ends of the type's range
  tiny,          ///< squares underflow
  duplicated,
  clustered,  ///< within a cluster, rows differ in their last few bits
  extreme,    ///< whole numbers at both ends of a byte's range
  unit        ///< no negative value, and of length 1, or 512 for bytes
};
inline constexpr std::array kSpreads{Spread::plain,     Spread::shifted, Spread::badly_scaled,
                                     Spread::outliers,  Spread::tiny,    Spread::duplicated,
                                     Spread::clustered, Spread::extreme, Spread::unit};

/// Many rows are noisy copies of others, so that any two slices have matches.
NumberSet random_numbers(Element element, std::int64_t rows, std::int64_t columns, Spread spread,
                         std::mt19937& random);

enum class Recipe { hamming, euclidean, hloc, colmap };

/// A row and its measure: bits, a squared distance, or a negated dot product.
struct Neighbour {
  std::int64_t row = -1;
  double measure = 0;

  bool operator==(const Neighbour&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Neighbour& neighbour);

using Neighbours = std::array<Neighbour, 2>;

std::vector<Neighbours> naive_neighbours(Recipe recipe, const NumberSet& query,
                                         const NumberSet& train);

/// For each query, its k nearest rows in order, or all if there are fewer.
std::vector<std::vector<Neighbour>> naive_lists(Recipe recipe, const NumberSet& query,
                                                const NumberSet& train, std::int64_t k);

struct NaiveRule {
  Recipe recipe = Recipe::euclidean;
  std::optional<double> threshold;
  std::optional<int> ratio_percent;
  std::optional<double> max_distance;
  bool mutual = false;
};

/// The match of every `stride`-th query; row -1 and measure 0 where there is none.
std::vector<Neighbour> naive_matches(const NaiveRule& rule, const NumberSet& query,
                                     const NumberSet& train, std::int64_t stride = 1);

}  // namespace gpudist::test
