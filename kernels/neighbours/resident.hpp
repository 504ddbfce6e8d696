#pragma once

// For input and results that stay on the GPU: the steps that the host takes otherwise, with the
// same bits.

#include "gpudist/context.hpp"
#include "neighbours/distances.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cuda {

/// Whether prepare() knows the plan.
bool can_prepare(const metrics::Plan& plan);
/// As metrics::prepared().
void prepare(const Context& context, const metrics::Plan& plan, const void* stored, Index rows,
             void* prepared);

// These two last until the context's next call of either.
Neighbour* empty_lists(const Context& context, Index places);
void* empty_two_nearest(const Context& context, Index bytes);

struct ListColumns {
  Index k = 0;
  Index first_self = -1;  ///< if not negative, list i drops the row that is i after this
  Index* index = nullptr;
  void* distance = nullptr;
  ScalarType type = ScalarType::float64;
};

/// Returns the first place that holds NaN, if any.
std::optional<Index> store_lists(const Context& context, MatrixView<const Neighbour> lists,
                                 const ListColumns& out);

template <class Value>
struct MatchColumns {
  MatchRule rule;
  Index query_rows = 0;
  Index train_rows = 0;
  Index* match = nullptr;
  Index* index = nullptr;
  Value* distance = nullptr;
};

/// Returns the number of matches.
template <class Value>
Index store_matches(const Context& context, const TwoNearestBy<Value>* nearest, Index queries,
                    const MatchColumns<Value>& out);

}  // namespace gpudist::cuda
