#pragma once

#include <unordered_map>

#include "fusion/registration/finder.hpp"

namespace gpudist::registration {

/// One layer of the sketches of some pairs, as kernels read it.
class Stage {
 public:
  Stage(std::span<const SketchPair> sketch_pairs, Layer Sketch::*layer, int dimensions);

  Batch batch(int trials, int steps, float tolerance) const {
    return {dimensions_, blobs_, pairs_, trials, {}, steps, tolerance};
  }

  /// The best `most` of a pair's trials that are not on the same peak: in place, the best first.
  std::span<Trial> keep_distinct(Index number, std::span<Trial> trials, int most) const;

 private:
  PackedPair pack(const Sketch& a, const Sketch& b);
  int first_blob(const Sketch& sketch);
  void add_blobs(const Sketch& sketch);

  Layer Sketch::*layer_;
  int dimensions_;
  std::unordered_map<const Sketch*, int> firsts_;
  std::vector<Blob> blobs_;
  std::vector<PackedPair> pairs_;
};

}  // namespace gpudist::registration
