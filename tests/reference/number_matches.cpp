#include <algorithm>
#include <bitset>
#include <cmath>
#include <iomanip>

#include "reference/number_sets.hpp"

namespace gpudist::test {
namespace {

/// In the documented order of summation, so that the bits can be compared.
double naive_measure(Recipe recipe, const double* a, const double* b, std::int64_t columns) {
  std::array<double, 8> sums{};
  for (std::int64_t i = 0; i < columns; ++i) {
    // Being volatile keeps the product out of a fused multiply-add.
    volatile double term =
        recipe == Recipe::euclidean ? (a[i] - b[i]) * (a[i] - b[i]) : -a[i] * b[i];
    if (recipe == Recipe::hamming) {
      term = static_cast<double>(
          std::bitset<8>(static_cast<int>(a[i]) ^ static_cast<int>(b[i])).count());
    }
    sums[i % 8] += term;
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

Neighbours best_two(Recipe recipe, const double* query, const std::vector<double>& train,
                    std::int64_t columns) {
  Neighbours best;
  for (std::int64_t row = 0; row * columns < std::ssize(train); ++row) {
    const Neighbour next{row, naive_measure(recipe, query, &train[row * columns], columns)};
    if (best[1].row < 0 || next.measure < best[1].measure) best[1] = next;
    if (best[0].row < 0 || best[1].measure < best[0].measure) std::swap(best[0], best[1]);
  }
  return best;
}

double naive_distance(Recipe recipe, const Neighbour& neighbour) {
  if (recipe == Recipe::colmap) {
    return std::acos(neighbour.row < 0 ? 0 : std::clamp(-neighbour.measure / 512 / 512, 0.0, 1.0));
  }
  if (neighbour.row < 0) return HUGE_VAL;
  if (recipe == Recipe::hloc) return std::sqrt(std::max(0.0, 2 + 2 * neighbour.measure));
  return recipe == Recipe::hamming ? neighbour.measure : std::sqrt(neighbour.measure);
}

bool passes_ratio(Recipe recipe, long double percent, const Neighbours& best, bool has_one_query) {
  const long double first = best[0].measure;
  const long double second = best[1].measure;
  if (recipe == Recipe::colmap) {
    return 100 * naive_distance(recipe, best[0]) < percent * naive_distance(recipe, best[1]);
  }
  if (best[1].row < 0) return true;
  if (recipe == Recipe::hloc) {
    return has_one_query || 10'000 * (2 + 2 * first) <= percent * percent * (2 + 2 * second);
  }
  return recipe == Recipe::hamming ? 100 * first < percent * second
                                   : 10'000 * first < percent * percent * second;
}

bool passes(const NaiveRule& rule, const Neighbours& best, bool has_one_query) {
  const double first = naive_distance(rule.recipe, best[0]);
  const double second = naive_distance(rule.recipe, best[1]);
  return best[0].row >= 0 && (!rule.threshold || second - first > *rule.threshold) &&
         (!rule.max_distance || first <= *rule.max_distance) &&
         (!rule.ratio_percent ||
          passes_ratio(rule.recipe, *rule.ratio_percent, best, has_one_query));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Neighbour& neighbour) {
  return out << "row " << neighbour.row << " at " << std::setprecision(17) << neighbour.measure;
}

std::vector<std::vector<Neighbour>> naive_lists(Recipe recipe, const NumberSet& query,
                                                const NumberSet& train, std::int64_t k) {
  const std::vector<double> queries = query.values();
  const std::vector<double> rows = train.values();
  const std::int64_t columns = train.columns;
  std::vector<std::vector<Neighbour>> lists;
  for (std::int64_t q = 0; q < query.rows(); ++q) {
    std::vector<Neighbour> all;
    for (std::int64_t row = 0; row < train.rows(); ++row)
      all.push_back(
          {row, naive_measure(recipe, &queries[q * columns], &rows[row * columns], columns)});
    const auto end = all.begin() + std::min(k, train.rows());
    std::partial_sort(all.begin(), end, all.end(), [](const Neighbour& a, const Neighbour& b) {
      return std::pair(a.measure, a.row) < std::pair(b.measure, b.row);
    });
    lists.emplace_back(all.begin(), end);
  }
  return lists;
}

std::vector<Neighbours> naive_neighbours(Recipe recipe, const NumberSet& query,
                                         const NumberSet& train) {
  const std::vector<double> queries = query.values();
  const std::vector<double> rows = train.values();
  std::vector<Neighbours> all;
  for (std::int64_t q = 0; q < query.rows(); ++q) {
    all.push_back(best_two(recipe, &queries[q * query.columns], rows, query.columns));
  }
  return all;
}

std::vector<Neighbour> naive_matches(const NaiveRule& rule, const NumberSet& query,
                                     const NumberSet& train, std::int64_t stride) {
  const std::vector<double> queries = query.values();
  const std::vector<double> rows = train.values();
  const std::int64_t columns = query.columns;
  std::vector<Neighbour> all;
  for (std::int64_t q = 0; q < query.rows(); q += stride) {
    const Neighbours forward = best_two(rule.recipe, &queries[q * columns], rows, columns);
    bool is_match = passes(rule, forward, query.rows() == 1);
    if (is_match && rule.mutual) {
      const Neighbours back =
          best_two(rule.recipe, &rows[forward[0].row * columns], queries, columns);
      is_match = back[0].row == q && passes(rule, back, train.rows() == 1);
    }
    all.push_back(is_match ? forward[0] : Neighbour{});
  }
  return all;
}

}  // namespace gpudist::test
