#include "neighbours/extremes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/parallel.hpp"
#include "neighbours/distances.hpp"

namespace gpudist {
namespace {

constexpr Extremes::SafeRange kOfFloat32{metrics::kLeastModerate, metrics::kMostModerate, 0x1p-20};
constexpr Extremes::SafeRange kOfFloat64{0x1p-200, 0x1p200, 0x1p-300};

template <class T>
bool is_extreme(const void* row, Index columns, Extremes::SafeRange range) {
  const auto least = static_cast<T>(range.least_value);
  const auto most =
      static_cast<T>(std::min<double>(range.most_value, std::numeric_limits<T>::max()));
  // Without an early exit, this loop vectorises.
  int count = 0;
  for (Index i = 0; i < columns; ++i) {
    const T size = std::abs(static_cast<const T*>(row)[i]);
    count += (size > 0) & ((size < least) | (size > most));
  }
  return count > 0;
}

}  // namespace

Extremes::Extremes(const metrics::Plan& plan, bool is_single, const RowSource& query,
                   const RowSource& train)
    : plan_(plan), watched_{query, train} {
  if (!is_single && !(plan.plain && plan.plain->is_euclidean())) return;
  const SafeRange range = range_.emplace(is_single ? kOfFloat32 : kOfFloat64);
  has_extreme_weights_ = is_extreme<double>(plan.weights.data(), plan.columns, kOfFloat64);
  const auto test = plan.type == ScalarType::float32 ? is_extreme<float> : is_extreme<double>;
  for (const std::size_t side : {0, 1}) {
    RowSource& rows = watched_.at(side);
    if (!rows.is_concurrent) {
      rows.read = [this, read = rows.read](auto... part) {
        const std::scoped_lock lock(reading_);
        read(part...);
      };
    }
    auto& flags = is_extreme_.at(side) = std::vector<std::atomic<bool>>(rows.rows);
    rows =
        watched(rows, [&flags, test, range, columns = plan.columns](Index first, RowBlock block) {
          for (Index i = 0; i < block.rows; ++i) {
            if (test(block.row(i), columns, range)) flags[first + i] = true;
          }
        });
  }
}

bool Extremes::are_found() const {
  return has_extreme_weights_ || std::ranges::any_of(is_extreme_, [](const auto& flags) {
           return std::ranges::count(flags, true,
                                     [](const std::atomic<bool>& flag) { return flag.load(); }) > 0;
         });
}

template <class T>
void Extremes::repair(Index first_query, MatrixView<T> distances, bool upper_only,
                      int threads) const {
  if (!range_) return;
  const auto is_wild = [&](Index i) {
    return has_extreme_weights_ || is_extreme_[0][first_query + i];
  };
  const auto is_doubtful = [&, least = range_->least_result](Index i, Index j) {
    if (upper_only && j <= first_query + i) return false;
    return !(std::isfinite(distances.row(i)[j]) && std::abs(distances.row(i)[j]) >= least);
  };
  std::vector<Index> wild_queries;
  for (Index i = 0; i < distances.rows; ++i) {
    if (is_wild(i)) wild_queries.push_back(i);
  }
  std::vector<Index> needed;
  for (Index j = 0; j < distances.columns; ++j) {
    const bool is_wild_row = is_extreme_[1][j];
    for (Index n = 0, end = is_wild_row ? distances.rows : std::ssize(wild_queries); n < end; ++n) {
      if (!is_doubtful(is_wild_row ? n : wild_queries[n], j)) continue;
      needed.push_back(j);
      break;
    }
  }
  if (needed.empty()) return;
  for_each_step(watched_[0], {first_query, distances.rows}, [&](Index start, RowBlock queries) {
    for_each_step(chosen_rows(watched_[1], needed), {0, std::ssize(needed)},
                  [&](Index first, RowBlock train) {
                    parallel_for(queries.rows, queries.rows * train.rows < 4 * kKiB ? 1 : threads,
                                 [&](Index query) {
                                   const Index i = start - first_query + query;
                                   for (Index n = 0; n < train.rows; ++n) {
                                     const Index j = needed[first + n];
                                     if (!(is_wild(i) || is_extreme_[1][j]) || !is_doubtful(i, j))
                                       continue;
                                     distances.row(i)[j] = static_cast<T>(
                                         direct_distance(plan_, queries.row(query), train.row(n)));
                                   }
                                 });
                  });
  });
}

template void Extremes::repair(Index, MatrixView<float>, bool, int) const;
template void Extremes::repair(Index, MatrixView<double>, bool, int) const;

}  // namespace gpudist
