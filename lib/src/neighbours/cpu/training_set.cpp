#include "neighbours/cpu/training_set.hpp"

#include <algorithm>
#include <vector>

#include "metrics/measure.hpp"
#include "neighbours/cpu/descriptors.hpp"

namespace gpudist::cpu {
namespace {

// Packing a row costs as much as a few direct measures, and a panel is as dear part empty as full.
constexpr Index kFewestQueries = 4;
constexpr Index kFewestRows = 16;

void search_bits(const HammingSearch& search, InstructionSet set, std::span<TwoMeasured> nearest) {
  std::vector<TwoNearest> found(search.query.rows);
  hamming_kernel(set)(search, found.data());
  for (Index q = 0; q < search.query.rows; ++q) {
    std::ranges::copy(found[q].index, nearest[q].index);
    std::ranges::copy(found[q].distance, nearest[q].distance);
  }
}

/// With the metric a constant, the routine's loop has no branch.
template <class T>
double measure_rows(const DescriptorFormat& format, const std::uint8_t* query,
                    const std::uint8_t* train) {
  const auto* a = reinterpret_cast<const T*>(query);
  const auto* b = reinterpret_cast<const T*>(train);
  return format.metric == Metric::dot ? measure(Metric::dot, a, b, format.columns)
                                      : measure(Metric::l2, a, b, format.columns);
}

}  // namespace

TrainingSet::TrainingSet(const DescriptorSearch& search, const Options& options)
    : format_(search.format), train_(search.train), instruction_set_(options.instruction_set) {
  if (format_.metric != Metric::hamming && search.query.rows >= kFewestQueries &&
      train_.rows >= kFewestRows) {
    panels_.emplace(search, product_kernel(instruction_set_).panel_height, options);
  }
}

Index TrainingSet::bytes_per_row(const DescriptorFormat& format) {
  return format.metric == Metric::hamming ? 0 : Panels::most_bytes_per_row(format);
}

void TrainingSet::search(DescriptorRows queries, Index first_row, Index rows,
                         std::span<TwoMeasured> nearest) const {
  if (format_.metric == Metric::hamming) {
    return search_bits({queries, train_.slice(first_row, rows)}, instruction_set_, nearest);
  }
  std::ranges::fill(nearest, TwoMeasured{});
  const auto measure_of =
      with_element_type(format_.type, []<class T>(T /*type*/) { return &measure_rows<T>; });
  const auto evaluate = [&](Index query, Index row) {
    nearest[query].offer(row - first_row, measure_of(format_, queries.row(query), train_.row(row)));
  };
  if (panels_) {
    return product_kernel(instruction_set_)
        .scan({*panels_, queries, first_row, first_row + rows, evaluate});
  }
  for (Index row = first_row; row < first_row + rows; ++row) {
    for (Index query = 0; query < queries.rows; ++query) evaluate(query, row);
  }
}

}  // namespace gpudist::cpu
