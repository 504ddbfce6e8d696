#pragma once

#include <functional>
#include <optional>
#include <span>

#include "neighbours/match_rule.hpp"
#include "gpudist/core/types.hpp"
#include "neighbours/search.hpp"

namespace gpudist {

struct MatchJob {
  RowSource query;
  RowSource train;
  MatchRule rule;
  Plan plan;
  /// Only these are matched. The mutual test still searches among all queries.
  std::optional<Range> queries;
};

/// The answers for consecutive queries.
template <class Nearest>
struct MatchedPass {
  Index first_query = 0;
  std::span<const Nearest> nearest;
  std::span<const Index> match;  ///< the training row, or -1 where the rule rejects it
};

template <class Nearest>
using MatchSink = std::function<void(const MatchedPass<Nearest>&)>;
template <class Nearest>
using Searcher =
    std::function<void(const RowSource& query, const RowSource& train, std::span<Nearest>)>;

/// Matches every query, and hands the passes to `sink` in order. For TwoNearest and TwoMeasured.
template <class Nearest>
void match_with(const Searcher<Nearest>& searcher, const MatchJob& job,
                const MatchSink<Nearest>& sink);

template <class Scanner>
void match(Scanner& scanner, const MatchJob& job, const MatchSink<typename Scanner::Nearest>& sink,
           Timings& timings) {
  using Nearest = typename Scanner::Nearest;
  const auto searcher = [&](const RowSource& query, const RowSource& train,
                            std::span<Nearest> result) {
    search(scanner, query, train, job.plan, result, timings);
  };
  match_with<Nearest>(searcher, job, sink);
}

}  // namespace gpudist
