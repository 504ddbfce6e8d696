#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "neighbours/cpu/training_set.hpp"
#include "neighbours/match_rule.hpp"

namespace gpudist::cpu {

/// Matches pairs of images; metrics/descriptors.hpp describes the calls. Progress counts the
/// comparisons of the forward searches, and is told on the thread that calls `match`.
class CollectionMatcher {
 public:
  CollectionMatcher(const DescriptorFormat& format, const MatchRule& rule, Options options,
                    Timings& timings);
  CollectionMatcher(const CollectionMatcher&) = delete;
  CollectionMatcher& operator=(const CollectionMatcher&) = delete;

  static Index bytes_per_row(const DescriptorFormat& format);
  void hold(std::span<const Index> offsets, DescriptorRows rows);
  void verify_by(const Keypoint* keypoints, const Verification& options) {
    keypoints_ = keypoints;
    verification_ = options;
  }
  void match(std::span<const ImagePair> pairs, const PairSink& sink);

 private:
  class Batch;

  Index rows_of(std::int32_t image) const { return offsets_[image + 1] - offsets_[image]; }
  /// How many of the first pairs to match at once.
  Index batch_size(std::span<const ImagePair> pairs) const;

  DescriptorFormat format_;
  MatchRule rule_;
  Options options_;
  Timings& timings_;
  std::vector<Index> offsets_{0};
  const std::uint8_t* rows_ = nullptr;
  std::optional<TrainingSet> training_;
  const Keypoint* keypoints_ = nullptr;
  std::optional<Verification> verification_;
};

}  // namespace gpudist::cpu
