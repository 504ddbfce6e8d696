#pragma once

// What a search for poses asks of a back end, and the rules that both back ends compile.
//
// A *trial* is one starting pose for one pair of sketches. It may first *vote*: under each of its
// few rotations, every pair of blobs votes for the shift that would join them, and the fullest
// window of cells over all these rotations is the start. Then it climbs.

#include <cstdint>
#include <functional>
#include <span>

#include "fusion/registration/climber.hpp"

namespace gpudist::registration {

/// A round Gaussian, relative to the centre of its sketch and in units of that sketch's radius.
struct alignas(16) Blob {
  std::array<float, 3> at{};
  float variance = 0;
  float mass = 0;
  std::uint32_t votes = 0;
};

/// The most blobs of a sketch that votes, and the most votes that they hold together.
inline constexpr int kMostVoters = 64;
inline constexpr int kMostVotes = 720;

/// Two sketches, with all lengths in the unit of a's blobs.
struct PackedPair {
  int first_a = 0;
  int a_count = 0;
  int first_b = 0;
  int b_count = 0;
  float b_scale = 1;
  float lever = 1;     ///< of b's blobs
  float variance = 1;  ///< of a typical blob of a and one of b, summed
  float cell = 1;
  float first_blur = 0;  ///< added to every variance; it fades from stage to stage
  int stages = 1;
};

struct Trial {
  BasicMotion<float> motion;
  float score = 0;  ///< the overlap, in units of `variance + blur` to the power -dimensions / 2
};

/// Views, in the back end's memory once they reach a kernel.
struct Batch {
  int dimensions = 2;
  std::span<const Blob> blobs;
  std::span<const PackedPair> pairs;
  int trials = 1;  ///< for each pair
  /// Shared out among each pair's trials. Without any, trials start from where they are.
  std::span<const BasicMotion<float>> rotations;
  int steps = 1;  ///< at most, in each stage
  float tolerance = 0;

  GPUDIST_HOST_DEVICE int rotations_per_trial() const {
    return static_cast<int>(rotations.size()) / trials;
  }
};

/// A back end.
struct Searcher {
  std::function<void(const Batch&, std::span<Trial>)> run;
  int threads = 1;        ///< for the host's share of the work
  Index batch_pairs = 1;  ///< enough to keep the hardware busy
  Index scratch_bytes = 0;
};

/// The cells of shifts lie on one helix, so that the cell of a difference of two places is the
/// difference of their cells, and no vote needs a range check. Shifts beyond the grid wrap round.
template <int kDimensions>
struct Ballot {
  static constexpr int kSide = kDimensions == 2 ? 64 : 20;
  static constexpr int kCellBits = kDimensions == 2 ? 12 : 13;
  static constexpr std::uint32_t kCells = 1U << kCellBits;
  /// A window is two cells wide along each axis.
  static constexpr int kCorners = 1 << kDimensions;
  static_assert(Index{kMostVotes} * kMostVotes * kCells < Index{1} << 32,
                "a key must not overflow");

  GPUDIST_HOST_DEVICE static constexpr std::uint32_t corner(int index) {
    return (index & 1) + (index >> 1 & 1) * kSide + (index >> 2) * kSide * kSide;
  }

  GPUDIST_HOST_DEVICE static std::uint32_t cell_of(const std::array<float, 3>& at, float per_cell) {
    constexpr float kFarthest = 1e4;
    int cell = 0;
    for (int i = kDimensions - 1; i >= 0; --i) {
      const float place = std::min(std::max(at[i] * per_cell, -kFarthest), +kFarthest);
      cell = cell * kSide + static_cast<int>(std::floor(place));
    }
    return static_cast<std::uint32_t>(cell);
  }

  /// Orders windows by their votes, and then by their first cell.
  GPUDIST_HOST_DEVICE static std::uint32_t key(std::uint32_t votes, std::uint32_t cell) {
    return votes << kCellBits | cell;
  }

  /// The shift at the middle of a key's window.
  GPUDIST_HOST_DEVICE static std::array<float, 3> shift_of(std::uint32_t key, float cell_size) {
    constexpr int kHalf = kSide / 2;
    int rest = static_cast<int>((key + kHalf * corner(kCorners - 1)) % kCells);
    std::array<float, 3> shift{};
    for (int i = 0; i < kDimensions; ++i, rest /= kSide) {
      shift[i] = (static_cast<float>(rest % kSide - kHalf) + 0.5F) * cell_size;
    }
    return shift;
  }
};

inline constexpr float kBlurFade = 4;

/// Climbs through a pair's stages. `evaluate(motion, blur)` gives the Slope of the score.
template <int kDimensions, class Evaluate>
GPUDIST_HOST_DEVICE void climb(const Batch& batch, const PackedPair& pair, Trial& trial,
                               Evaluate evaluate) {
  float blur = pair.first_blur;
  for (int stage = 0; stage < pair.stages; ++stage) {
    Climber<float, kDimensions> climber(trial.motion, std::sqrt(pair.variance + blur), pair.lever);
    for (int step = 0; step < batch.steps; ++step) {
      climber.report(evaluate(climber.probe(), blur));
      if (!(climber.promise() > batch.tolerance)) break;
    }
    trial = {climber.best(), climber.cost()};
    blur = stage + 2 < pair.stages ? blur / kBlurFade : 0;
  }
}

}  // namespace gpudist::registration
