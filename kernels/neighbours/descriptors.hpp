#pragma once

#include <memory>
#include <span>

#include "gpudist/context.hpp"
#include "gpudist/problems/hamming.hpp"
#include "metrics/descriptors.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cuda {

/// Writes each query's two nearest training rows, and their measures, to `result`. Each of the
/// three arrays may be in host or in device memory; together they must fit on the device.
Timings solve(Context& context, const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options = {});

// The result of these two is in device memory.
Timings solve(Context& context, const HammingSearch& search, Merged merged,
              std::span<TwoNearest> result, const Options& options);
Timings solve(Context& context, const DescriptorSearch& search, Merged merged,
              std::span<TwoMeasured> result, const Options& options);

/// A guess at the comparisons a second, made before any GPU is opened, so for a modest one.
constexpr double estimated_rate(const DescriptorFormat& format) {
  const Index coded_bytes = format.columns * (is_float(format.type) ? 2 : 1);
  return 6e13 / static_cast<double>(round_up(coded_bytes, 32));
}

/// Matches pairs of images; metrics/descriptors.hpp describes the calls. Progress counts the
/// comparisons of the forward searches.
class CollectionMatcher {
 public:
  CollectionMatcher(Context& context, const DescriptorFormat& format, const MatchRule& rule,
                    Options options, Timings& timings);

  static Index bytes_per_row(const DescriptorFormat& format);
  void hold(std::span<const Index> offsets, DescriptorRows rows);
  void verify_by(const Keypoint* keypoints, const Verification& options);
  void match(std::span<const ImagePair> pairs, const PairSink& sink);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace gpudist::cuda
