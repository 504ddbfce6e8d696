#pragma once

#include "kernels/neighbours/resident.hpp"
#include "runtime/back_end.hpp"

namespace gpudist {

struct MatchJob {
  DescriptorFormat format;
  RowSource query, train;
  MatchRule rule;
  Range queries;  ///< only these are matched; the mutual test still searches among all
};

/// The answers for consecutive queries.
template <class Nearest>
struct MatchedPass {
  Index first_query = 0;
  std::span<const Nearest> nearest;
  std::span<const Index> match;  ///< the training row, or -1 where the rule rejects it
};

/// Hands the passes to `sink` in order. TwoNearest is for bits, and TwoMeasured for any format.
template <class Nearest>
void match(BackEnd& back_end, const MatchJob& job,
           const std::function<void(const MatchedPass<Nearest>&)>& sink);

/// The same without the mutual test, into device memory. Returns the number of matches.
template <class Value>
Index match_on_gpu(BackEnd& back_end, const MatchJob& job, cuda::MatchColumns<Value> out);

}  // namespace gpudist
