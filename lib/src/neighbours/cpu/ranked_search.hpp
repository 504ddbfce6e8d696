#pragma once

#include "gpudist/context.hpp"
#include "neighbours/ranking.hpp"

namespace gpudist::cpu {

/// By a tree or a shortlist. Returns false, with nothing done, if neither suits the search.
bool search_ranked(const RankedSearch& search, const Options& options);

/// Every distance under a ratio of bits.
void store_bit_ratios(const PairwiseBlock& problem, const Ranking& ranking, const Options& options);

}  // namespace gpudist::cpu
