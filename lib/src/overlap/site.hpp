#pragma once

// Points as the kernels compute with them: moved, scaled, and in the kernel's precision.

#include "overlap/task.hpp"

namespace gpudist::overlap {

/// `Real` is one number, or a CPU vector of them.
template <class K, class Real = typename K::Scalar>
struct Site {
  static constexpr int kCoordinates = K::kWide ? 2 * K::kDimensions : K::kDimensions;
  static constexpr int kValues = kCoordinates + K::kVariances;

  std::array<Real, kValues> values;

  GPUDIST_HOST_DEVICE const Real& at(int axis) const { return values[axis]; }
  GPUDIST_HOST_DEVICE const Real& rounding(int axis) const { return values[K::kDimensions + axis]; }
  GPUDIST_HOST_DEVICE const Real& variance(int index) const { return values[kCoordinates + index]; }
  GPUDIST_HOST_DEVICE const Real& covariance(int i, int j) const {
    return variance(covariance_index(i, j, K::kDimensions));
  }
};

/// The work of one unit, and how it loads points.
class Unit {
 public:
  /// `index` counts within the task.
  GPUDIST_HOST_DEVICE Unit(const Arrangement& points, const Task& task, int index)
      : points_(points), task_(task) {
    const SetLayout& a = points.sets[task.a];
    const SetLayout& b = points.sets[task.b];
    const int a_tile = index / task.runs;
    a_box_ = points.boxes[0] + a.first_box[0] + a_tile;
    a_ = {points.record(a.first_point + Index{a_tile} * kTilePoints),
          a.count - a_tile * kTilePoints};
    b_ = {points.record(b.first_point), b.count};
    first_b_tile_ = index % task.runs * task.run_tiles;
  }

  GPUDIST_HOST_DEVICE int a_points() const { return std::min(a_.count, int{kTilePoints}); }
  GPUDIST_HOST_DEVICE int b_points() const { return b_.count; }
  GPUDIST_HOST_DEVICE int first_b_tile() const { return first_b_tile_; }
  GPUDIST_HOST_DEVICE int end_b_tile() const {
    return std::min(first_b_tile_ + task_.run_tiles, (b_.count + kTilePoints - 1) / kTilePoints);
  }

  GPUDIST_HOST_DEVICE bool is_dense() const { return task_.reach == kInfinity; }

  /// The highest level of boxes worth a look; those that would hold a whole set are not made.
  GPUDIST_HOST_DEVICE int top_level() const {
    int level = 0;
    while (level + 1 < kLevels && b_.count > kTilePoints * tiles_under(level + 1)) ++level;
    return level;
  }

  template <int kDimensions>
  GPUDIST_HOST_DEVICE bool may_reach(int level, int b_box) const {
    const Box* boxes = points_.boxes[level] + points_.sets[task_.b].first_box[level];
    return task_.may_reach<kDimensions>(*a_box_, boxes[b_box]);
  }

  /// Past this width, in sigmas, rounding a coordinate to float32 would cost more than 1e-6.
  GPUDIST_HOST_DEVICE bool is_wide() const { return a_box_->widest() * task_.length_scale > 32; }

  /// float32 coordinates count from the centre of a's tile. Differences of float64 ones are best
  /// taken as they are.
  template <class K>
  GPUDIST_HOST_DEVICE double origin(int axis) const {
    return K::kSingle ? a_box_->centre(axis) : 0;
  }

  /// Takes a point of a, or of b, to where the kernel has it.
  template <class K>
  struct Placement {
    std::array<std::array<double, K::kDimensions>, K::kDimensions> matrix;
    std::array<double, K::kDimensions> shift;
    double variance_scale;
  };

  template <class K>
  GPUDIST_HOST_DEVICE Placement<K> placement(const Pose& pose) const {
    const double scale = K::kSingle ? task_.length_scale : 1;
    Placement<K> placed{.variance_scale = task_.variance_scale};
    for (int i = 0; i < K::kDimensions; ++i) {
      placed.shift[i] = (pose.shift[i] - origin<K>(i)) * scale;
      for (int j = 0; j < K::kDimensions; ++j) placed.matrix[i][j] = pose.rotation[i][j] * scale;
    }
    return placed;
  }

  template <class K>
  GPUDIST_HOST_DEVICE Placement<K> placement_of_b() const {
    return placement<K>(task_.pose);
  }

  template <class K>
  GPUDIST_HOST_DEVICE Site<K> load_a(int index) const {
    return load<K, false>(a_, index, placement<K>(Pose{}));
  }

  template <class K>
  GPUDIST_HOST_DEVICE Site<K> load_b(int tile, int index, const Placement<K>& placed) const {
    return load<K, true>(b_, tile * kTilePoints + index, placed);
  }

  /// Kernels take moments about the origin; this moves them to the pose's centre of rotation.
  template <class K>
  GPUDIST_HOST_DEVICE void recentre(std::array<double, K::kColumns>& sums) const {
    if constexpr (K::kGradient) {
      constexpr int kTurns = K::kColumns - 1 - K::kDimensions;
      const auto lever = [&](int i) {
        return (origin<K>(i) - task_.pose.shift[i]) * task_.length_scale;
      };
      for (int turn = 0; turn < kTurns; ++turn) {
        const auto [i, j] = plane_of<K>(turn);
        sums[1 + turn] += lever(i) * sums[1 + kTurns + j] - lever(j) * sums[1 + kTurns + i];
      }
    }
  }

  /// The axes that a rotation turns, the first towards the second.
  template <class K>
  GPUDIST_HOST_DEVICE static constexpr std::array<int, 2> plane_of(int turn) {
    if (K::kDimensions == 2) return {0, 1};
    return {(turn + 1) % 3, (turn + 2) % 3};
  }

 private:
  struct Records {
    const double* first;
    int count;
  };

  /// Points past a set's end lie so far out, each set's on its own side, that their terms are 0.
  template <class K, bool kMoves>
  GPUDIST_HOST_DEVICE Site<K> load(const Records& set, int index,
                                   const Placement<K>& placed) const {
    using Scalar = typename K::Scalar;
    constexpr int kDimensions = K::kDimensions;
    Site<K> site{};
    Scalar* variances = site.values.data() + Site<K>::kCoordinates;
    if (index >= set.count) {
      site.values[0] = static_cast<Scalar>((K::kSingle ? 1e11 : 1e40) * (kMoves ? -1 : 1));
      for (int i = 0; i < std::min(kDimensions, K::kVariances); ++i) variances[i] = 1;
      return site;
    }
    const auto record_bytes = static_cast<unsigned>(kDimensions + points_.variances) * 8U;
    const auto* record =
        reinterpret_cast<const double*>(reinterpret_cast<const char*>(set.first) +
                                        std::uint64_t{record_bytes} * static_cast<unsigned>(index));
    for (int i = 0; i < kDimensions; ++i) {
      double at = placed.shift[i];
      for (int j = 0; j < kDimensions; ++j) at += placed.matrix[i][j] * record[j];
      site.values[i] = static_cast<Scalar>(at);
      if constexpr (K::kWide)
        site.values[kDimensions + i] = static_cast<Scalar>(at - site.values[i]);
    }
    for (int i = 0; i < K::kVariances; ++i) {
      const bool is_kept = i == 0 || i < points_.variances;
      const double variance = is_kept           ? record[kDimensions + i]
                              : i < kDimensions ? record[kDimensions]
                                                : 0;
      variances[i] = static_cast<Scalar>(variance * placed.variance_scale);
    }
    if constexpr (kMoves && K::kSpread == Spread::full) turn_covariance(site);
    return site;
  }

  template <class K>
  GPUDIST_HOST_DEVICE void turn_covariance(Site<K>& site) const {
    using Scalar = typename K::Scalar;
    const auto rotation = [&](int i, int j) {
      return static_cast<Scalar>(task_.pose.rotation[i][j]);
    };
    const Site<K> before = site;
    for (int i = 0; i < K::kDimensions; ++i) {
      std::array<Scalar, K::kDimensions> row{};
      for (int k = 0; k < K::kDimensions; ++k) {
        for (int l = 0; l < K::kDimensions; ++l) row[k] += rotation(i, l) * before.covariance(l, k);
      }
      for (int j = 0; j <= i; ++j) {
        Scalar sum = 0;
        for (int k = 0; k < K::kDimensions; ++k) sum += row[k] * rotation(j, k);
        site.values[Site<K>::kCoordinates + covariance_index(i, j, K::kDimensions)] = sum;
      }
    }
  }

  const Arrangement& points_;
  const Task& task_;
  const Box* a_box_;
  Records a_{};
  Records b_{};
  int first_b_tile_;
};

}  // namespace gpudist::overlap
