#pragma once

#include <memory>
#include <span>

#include "gpudist/context.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cuda {

/// Matches pairs of images; problems/descriptors.hpp describes the calls. Progress counts the
/// comparisons of the forward searches.
class CollectionMatcher {
 public:
  CollectionMatcher(Context& context, const DescriptorFormat& format, const MatchRule& rule,
                    Options options, Timings& timings);

  static Index bytes_per_row(const DescriptorFormat& format);
  void hold(std::span<const Index> offsets, DescriptorRows rows);
  void match(std::span<const ImagePair> pairs, const PairSink& sink);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace gpudist::cuda
