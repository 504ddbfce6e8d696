#pragma once

#include "io/collections/match_layouts.hpp"
#include "io/picture.hpp"

namespace gpudist {

/// Which of a job's paired images are joined by pairs with enough matches.
class MatchGraph {
 public:
  /// Only one that `is_drawn` takes memory for each such pair.
  MatchGraph(const io::MatchSubject& subject, Index least_matches, bool is_drawn);

  void add(ImagePair pair, Index matches);
  /// Its connected components, the largest first.
  std::vector<std::vector<std::int32_t>> groups();
  /// A matrix of the pairs, group by group, beside a list of the groups.
  io::Picture picture();

 private:
  std::int32_t leader_of(std::int32_t image);

  const io::MatchSubject& subject_;
  Index least_matches_;
  bool is_drawn_;
  std::vector<std::int32_t> leaders_;
  std::vector<std::pair<ImagePair, Index>> edges_;
};

/// The keypoints of two images side by side, with lines for their matches.
io::Picture picture_of(const MatchedPair& found, const io::MatchSubject& subject,
                       std::span<const RowSource> keypoints);

}  // namespace gpudist
