#pragma once

#include <functional>
#include <span>

#include "gpudist/problems/match_rule.hpp"
#include "gpudist/stream/search.hpp"

namespace gpudist::stream {

struct MatchJob {
  RowSource query;
  RowSource train;
  MatchRule rule;
  Plan plan;
};

/// The answers for consecutive queries.
struct MatchedPass {
  Index first_query = 0;
  std::span<const TwoNearest> nearest;
  std::span<const Index> match;  ///< the training row, or -1 where the rule rejects it
};

using MatchSink = std::function<void(const MatchedPass&)>;
using Searcher =
    std::function<void(const RowSource& query, const RowSource& train, std::span<TwoNearest>)>;

/// Matches every query, and hands the passes to `sink` in order.
void match_with(const Searcher& searcher, const MatchJob& job, const MatchSink& sink);

template <class Scanner>
void match(Scanner& scanner, const MatchJob& job, const MatchSink& sink, Timings& timings) {
  const auto searcher = [&](const RowSource& query, const RowSource& train,
                            std::span<TwoNearest> result) {
    search(scanner, query, train, job.plan, result, timings);
  };
  match_with(searcher, job, sink);
}

}  // namespace gpudist::stream
