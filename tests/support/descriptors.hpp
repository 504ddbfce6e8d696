#pragma once

// Translates between the terms of the naive reference and those of the product.

#include <span>
#include <vector>

#include "kernels/neighbours/descriptors.hpp"
#include "neighbours/match.hpp"
#include "reference/number_sets.hpp"
#include "runtime/rows.hpp"
#include "support/paths.hpp"

namespace gpudist::test {

inline DescriptorRows view(const NumberSet& set) {
  return {set.bytes.data(), set.rows(), set.row_bytes()};
}

inline MatchRule rule_of(const NaiveRule& naive) {
  constexpr std::array kDistances{Distance::hamming, Distance::euclidean, Distance::hloc,
                                  Distance::colmap};
  MatchRule rule{naive.threshold, std::nullopt, naive.max_distance, naive.mutual,
                 kDistances.at(static_cast<std::size_t>(naive.recipe))};
  if (naive.ratio_percent)
    rule.ratio = UnitDecimal::of_units(UnitDecimal::kOne / 100 * *naive.ratio_percent);
  return rule;
}

inline DescriptorFormat format_of(Recipe recipe, const NumberSet& set) {
  constexpr std::array kTypes{ScalarType::uint8, ScalarType::int8, ScalarType::float16,
                              ScalarType::float32, ScalarType::float64};
  return {metric_of(rule_of({recipe}).distance), kTypes.at(static_cast<std::size_t>(set.element)),
          set.columns};
}

inline std::vector<Path> scanning_paths() {
  std::vector<Path> suitable = paths();
  // The automatic choice is one of the kernels.
  std::erase_if(suitable, [&](const Path& path) {
    const cuda::Kernel kernel = path.cuda.kernel.value_or(cuda::Kernel::popcount);
    return path.gpu != nullptr && kernel == cuda::Kernel::popcount;
  });
  return suitable;
}

/// Runs the driver of match2nn.
template <class Nearest>
void match_on(const Path& path, Index memory_limit, const DescriptorSearch& search,
              const MatchRule& rule, const std::function<void(const MatchedPass<Nearest>&)>& sink) {
  Context context = path.context(memory_limit);
  Timings timings;
  BackEnd back_end(context, timings);
  back_end.choose({}, 1);
  match(back_end,
        {search.format,
         rows_in_memory(search.query),
         rows_in_memory(search.train),
         rule,
         {0, search.query.rows}},
        sink);
}

/// The matches of one pair, as naive_matches gives them.
inline std::vector<Neighbour> by_query(const PairMatches& found, Index pair, Index queries) {
  std::vector<Neighbour> all(queries);
  for (Index i = found.offsets[pair]; i < found.offsets[pair + 1]; ++i) {
    all.at(found.matches[i].rows[0]) = {found.matches[i].rows[1], found.matches[i].measure};
  }
  return all;
}

}  // namespace gpudist::test
