#include "neighbours/match.hpp"

#include <algorithm>
#include <vector>

namespace gpudist {
namespace {

/// Rejects the matches whose training row would pick another query, or none. Only rows that some
/// query has matched are searched in reverse, which on real images is a small share.
template <class Nearest>
class MutualTest {
 public:
  MutualTest(const Searcher<Nearest>& searcher, const MatchJob& job)
      : searcher_(searcher), job_(job) {}

  void apply(Index first_query, std::span<Index> match) {
    // The table covers all training rows if it can, so that no pass repeats an earlier one's
    // search. Otherwise it moves over them, and stops only where there are matches.
    const Index table_rows = std::min(job_.train.rows, job_.plan.cache_bytes / kBytesOf<Index>);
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
    std::vector<Nearest> nearest(rows.size());
    searcher_(chosen_rows(job_.train, rows, job_.plan.block_rows), job_.query, nearest);
    for (std::size_t i = 0; i < rows.size(); ++i)
      pick(rows[i]) = job_.rule.choose(nearest[i], job_.train.rows, job_.query.rows);
  }

  const Searcher<Nearest>& searcher_;
  const MatchJob& job_;
  Index start_ = -1;
  std::vector<Index> picks_;
};

}  // namespace

template <class Nearest>
void match_with(const Searcher<Nearest>& searcher, const MatchJob& job,
                const MatchSink<Nearest>& sink) {
  MutualTest<Nearest> mutual(searcher, job);
  std::vector<Nearest> nearest;
  std::vector<Index> match;
  const Range queries = job.queries.value_or(Range{0, job.query.rows});
  Index first = queries.first;
  do {
    const Index count = std::min(job.plan.pass_queries, queries.end() - first);
    nearest.resize(count);
    match.resize(count);
    searcher(row_range(job.query, first, count), job.train, nearest);
    for (Index i = 0; i < count; ++i)
      match[i] = job.rule.choose(nearest[i], job.query.rows, job.train.rows);
    if (job.rule.mutual) mutual.apply(first, match);
    sink({first, nearest, match});
    first += count;
  } while (first < queries.end());
}

template void match_with(const Searcher<TwoNearest>&, const MatchJob&,
                         const MatchSink<TwoNearest>&);
template void match_with(const Searcher<TwoMeasured>&, const MatchJob&,
                         const MatchSink<TwoMeasured>&);

}  // namespace gpudist
