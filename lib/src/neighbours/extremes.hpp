#pragma once

#include <atomic>
#include <mutex>

#include "metrics/plan.hpp"
#include "runtime/rows.hpp"

namespace gpudist {

/// Arithmetic on a row with extreme values may overflow or underflow, which shows as a distance
/// that is tiny or not finite. This notes such rows as they are read, and evaluates those distances
/// again.
class Extremes {
 public:
  /// The magnitudes that an arithmetic squares safely, and the least result that shows no
  /// underflow.
  struct SafeRange {
    double least_value, most_value, least_result;
  };

  /// The rows are prepared. `is_single` says that the arithmetic is float32.
  Extremes(const metrics::Plan& plan, bool is_single, const RowSource& query,
           const RowSource& train);

  /// The queries (0) or the training rows (1), to be read in place of those given.
  const RowSource& rows(std::size_t side) const { return watched_.at(side); }

  /// Whether repair() may change a distance among the rows that have been read.
  bool are_found() const;

  /// For float or double distances of rows that have been read. It may run beside the reading. With
  /// `upper_only`, those on and below the diagonal are not set.
  template <class T>
  void repair(Index first_query, MatrixView<T> distances, bool upper_only, int threads) const;

 private:
  const metrics::Plan& plan_;
  std::optional<SafeRange> range_;  ///< empty if the metric needs no repairs
  bool has_extreme_weights_ = false;
  std::mutex reading_;
  std::array<RowSource, 2> watched_;
  std::array<std::vector<std::atomic<bool>>, 2> is_extreme_;
};

}  // namespace gpudist
