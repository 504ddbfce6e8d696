#include "neighbours/match.hpp"

#include <algorithm>
#include <vector>

#include "kernels/neighbours/descriptors.hpp"
#include "neighbours/cpu/descriptors.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

/// A query's result in the back end and here, its match, and its share of a reverse search.
constexpr Index kBytesBesideQuery = 112;

template <class Nearest>
void search_blocks(BackEnd& back_end, const MatchJob& job, Driver& driver, RowBlock rows,
                   Nearest* resident) {
  const std::span found(resident, rows.rows);
  driver.for_each_block(0, [&](Index first_row, RowBlock block) {
    if constexpr (std::is_same_v<Nearest, TwoNearest>) {
      back_end.compute(HammingSearch{rows, block}, Merged{first_row}, found);
    } else {
      back_end.compute(DescriptorSearch{job.format, rows, block}, Merged{first_row}, found);
    }
  });
}

/// Calls `use(first_query, nearest)` for each pass.
template <class Nearest, class Use>
void search(BackEnd& back_end, const MatchJob& job, const RowSource& query, Range queries,
            const RowSource& train, Use use) {
  // The mutual test takes a part for its own search, and one for its table.
  Driver driver(back_end, {query, train, queries, kBytesBesideQuery, job.rule.mutual ? 3 : 1});
  std::vector<Nearest> nearest;
  driver.for_each_pass([&](Index first_query, RowBlock rows) {
    nearest.assign(rows.rows, {});
    change_on(back_end, std::as_writable_bytes(std::span(nearest)), [&](void* resident) {
      search_blocks(back_end, job, driver, rows, static_cast<Nearest*>(resident));
    });
    use(first_query, std::span<const Nearest>(nearest));
  });
}

/// Rejects the matches whose training row would pick another query, or none. Only rows that some
/// query has matched are searched in reverse, which on real images is a small share.
template <class Nearest>
class MutualTest {
 public:
  MutualTest(BackEnd& back_end, const MatchJob& job) : back_end_(back_end), job_(job) {}

  void apply(Index first_query, std::span<Index> match) {
    // The table covers all training rows if it can, so that no pass repeats an earlier one's
    // search. Otherwise it moves over them, and stops only where there are matches.
    const Index table_rows =
        std::min(job_.train.rows,
                 std::clamp<Index>(back_end_.memory_limit() / 8 / kBytesOf<Index>, 1, 32 * kMiB));
    for (Index start = 0; start < job_.train.rows; start += table_rows) {
      const auto in_table = [&](Index row) { return row >= start && row < start + table_rows; };
      if (std::ranges::none_of(match, in_table)) continue;
      if (start != start_) picks_.assign(table_rows, kUnknown);
      start_ = start;
      std::vector<Index> rows;
      for (const Index row : match) {
        if (in_table(row) && pick(row) == kUnknown) {
          pick(row) = -1;
          rows.push_back(row);
        }
      }
      search_in_reverse(rows);
      for (Index i = 0; i < std::ssize(match); ++i) {
        if (in_table(match[i]) && pick(match[i]) != first_query + i) match[i] = -1;
      }
    }
  }

 private:
  static constexpr Index kUnknown = -2;

  /// The query that a training row matches, -1 or kUnknown.
  Index& pick(Index row) { return picks_[row - start_]; }

  void search_in_reverse(std::vector<Index>& rows) {
    if (rows.empty()) return;
    std::ranges::sort(rows);
    search<Nearest>(back_end_, job_, chosen_rows(job_.train, rows), {0, std::ssize(rows)},
                    job_.query, [&](Index first, std::span<const Nearest> nearest) {
                      for (const Nearest& found : nearest) {
                        pick(rows[first++]) =
                            job_.rule.choose(found, job_.train.rows, job_.query.rows);
                      }
                    });
  }

  BackEnd& back_end_;
  const MatchJob& job_;
  Index start_ = -1;
  std::vector<Index> picks_;
};

}  // namespace

template <class Nearest>
void match(BackEnd& back_end, const MatchJob& job,
           const std::function<void(const MatchedPass<Nearest>&)>& sink) {
  MutualTest<Nearest> mutual(back_end, job);
  std::vector<Index> matches;
  search<Nearest>(back_end, job, job.query, job.queries, job.train,
                  [&](Index first, std::span<const Nearest> nearest) {
                    matches.clear();
                    for (const Nearest& found : nearest)
                      matches.push_back(job.rule.choose(found, job.query.rows, job.train.rows));
                    if (job.rule.mutual) mutual.apply(first, matches);
                    sink({first, nearest, matches});
                  });
}

template <class Value>
Index match_on_gpu(BackEnd& back_end, const MatchJob& job, cuda::MatchColumns<Value> out) {
  using Nearest = TwoNearestBy<Value>;
  Index matches = 0;
  Driver driver(back_end, {job.query, job.train, job.queries, kBytesBesideQuery});
  driver.for_each_pass([&](Index /*first_query*/, RowBlock rows) {
    if constexpr (cuda::kBuilt) {
      auto* nearest = static_cast<Nearest*>(
          cuda::empty_two_nearest(*back_end.gpu(), rows.rows * kBytesOf<Nearest>));
      search_blocks(back_end, job, driver, rows, nearest);
      matches += cuda::store_matches(*back_end.gpu(), nearest, rows.rows, out);
    }
    out.match += rows.rows;
    out.index += 2 * rows.rows;
    out.distance += 2 * rows.rows;
  });
  return matches;
}

template Index match_on_gpu(BackEnd&, const MatchJob&, cuda::MatchColumns<std::int32_t>);
template Index match_on_gpu(BackEnd&, const MatchJob&, cuda::MatchColumns<double>);
template void match(BackEnd&, const MatchJob&,
                    const std::function<void(const MatchedPass<TwoNearest>&)>&);
template void match(BackEnd&, const MatchJob&,
                    const std::function<void(const MatchedPass<TwoMeasured>&)>&);

}  // namespace gpudist
