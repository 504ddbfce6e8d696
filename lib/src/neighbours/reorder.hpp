#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/scratch_file.hpp"
#include "metrics/descriptors.hpp"

namespace gpudist {

/// Takes the matches of pairs in any order, and passes them on in order. Those that come early
/// wait on the disk.
class Reorderer {
 public:
  /// The time spent on the disk is added to `seconds`.
  Reorderer(Index pairs, const PairSink& sink, double& seconds);

  /// Pair i of `found` has the number `numbers[i]`.
  void add(std::span<const Index> numbers, const PairMatches& found);

 private:
  struct Place {
    Index offset = -1;  ///< negative unless the pair is waiting
    Index count = 0;
  };

  void keep(std::span<const Index> numbers, const PairMatches& found, Index first);
  void pass_on_waiting();

  const PairSink& sink_;
  double& seconds_;
  std::vector<Place> places_;
  std::optional<ScratchFile> file_;
  std::vector<Match> buffer_;
  std::vector<TwoView> two_view_;  ///< one if pairs are verified
  Index next_ = 0;
};

}  // namespace gpudist
