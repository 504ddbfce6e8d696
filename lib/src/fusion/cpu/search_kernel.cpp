// The one-thread trial of a pose search, compiled by Highway once per instruction set. In a climb,
// blobs of b lie across the lanes of two vectors, and those of a are broadcast to them in turn.

#include "fusion/cpu/registration.hpp"

#include <numbers>

#include "overlap/cpu/engine.hpp"

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fusion/cpu/search_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace registration;  // NOLINT(google-build-using-namespace)

using Floats = hn::CappedTag<float, 16>;
using Counts = hn::RebindToUnsigned<Floats>;
using Real = hn::Vec<Floats>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

HWY_INLINE Real all(float value) { return hn::Set(Floats(), value); }

/// exp(-q / 2), good to 4e-6.
HWY_INLINE Real bell(Real q) {
  // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
  constexpr float kRounder = (1 << 23) + 127;
  constexpr float kDeepest = 60;  // which keeps later products clear of slow subnormals
  const Real depth = hn::Min(q * all(std::numbers::log2e_v<float> / 2), all(kDeepest));
  const Real rounded = all(kRounder) - depth;
  const Real rest = (all(kRounder) - rounded) - depth;
  Real series = all(0.00957010F);
  for (const float coefficient : {0.05591786F, 0.24024745F, 0.69312181F, 0.99999926F}) {
    series = hn::MulAdd(series, rest, all(coefficient));
  }
  return series * hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Counts(), rounded)));
}

template <int kDimensions>
class TrialRunner {
 public:
  TrialRunner(const Batch& batch, const PackedPair& pair)
      : pair_(pair),
        a_(batch.blobs.subspan(pair.first_a, pair.a_count)),
        b_(batch.blobs.subspan(pair.first_b, pair.b_count)) {}

  BasicMotion<float> vote(std::span<const BasicMotion<float>> rotations) const {
    Voters a_cells{};
    Voters a_votes{};
    for (std::size_t i = 0; i < a_.size(); ++i) {
      a_cells[i] = Grid::cell_of(a_[i].at, 1 / pair_.cell);
      a_votes[i] = a_[i].votes;
    }
    std::uint32_t best_key = 0;
    BasicMotion<float> best = rotations[0];
    for (const BasicMotion<float>& rotation : rotations) {
      alignas(64) Cells cells{};
      for (const Blob& blob : b_) {
        const std::uint32_t votes = blob.votes;
        const std::uint32_t cell =
            Grid::cell_of(rotation.turned(blob.at), pair_.b_scale / pair_.cell);
        for (std::size_t i = 0; i < a_.size(); ++i) {
          cells[(a_cells[i] - cell) % Grid::kCells] += a_votes[i] * votes;
        }
      }
      if (const std::uint32_t key = fullest_window(cells); key > best_key) {
        best_key = key;
        best = {rotation.quaternion, Grid::shift_of(key, pair_.cell)};
      }
    }
    return best;
  }

  HWY_NOINLINE Slope<float> operator()(const BasicMotion<float>& motion, float blur) const {
    Slope<float> slope;
    for (int first = 0; first < pair_.b_count; first += kWidth) {
      add_blobs(b_.subspan(first, std::min(+kWidth, pair_.b_count - first)), motion, blur, slope);
    }
    for (int i = 0; i < 3; ++i) {
      slope.force[i] /= pair_.variance + blur;
      slope.torque[i] /= pair_.variance + blur;
    }
    return slope;
  }

 private:
  using Grid = Ballot<kDimensions>;
  using Voters = std::array<std::uint32_t, kMostVoters>;
  static constexpr int kOverhang = round_up(Grid::corner(Grid::kCorners - 1), 16) + 16;
  using Cells = std::array<std::uint32_t, Grid::kCells + kOverhang>;
  static constexpr int kWidth = 2 * kLanes;
  /// For each blob: a value along each axis, and one more.
  using Columns = std::array<std::array<float, kWidth>, kDimensions + 1>;

  static std::uint32_t fullest_window(Cells& cells) {
    std::copy_n(cells.begin(), kOverhang, cells.begin() + Grid::kCells);
    auto best = hn::Zero(Counts());
    auto first = hn::Iota(Counts(), 0);
    for (std::uint32_t cell = 0; cell < Grid::kCells; cell += kLanes) {
      auto votes = hn::Load(Counts(), &cells[cell]);
      for (int i = 1; i < Grid::kCorners; ++i) {
        votes = votes + hn::LoadU(Counts(), &cells[cell + Grid::corner(i)]);
      }
      best = hn::Max(best, hn::Or(hn::ShiftLeft<Grid::kCellBits>(votes), first));
      first = first + hn::Set(Counts(), kLanes);
    }
    return hn::GetLane(hn::MaxOfLanes(Counts(), best));
  }

  HWY_INLINE void add_blobs(std::span<const Blob> blobs, const BasicMotion<float>& motion,
                            float blur, Slope<float>& slope) const {
    const float scale = pair_.b_scale;
    std::array<std::array<float, 3>, kWidth> arms;
    Columns placed{};
    for (std::size_t j = 0; j < blobs.size(); ++j) {
      arms[j] = motion.turned(blobs[j].at);
      for (float& coordinate : arms[j]) coordinate *= scale;
      for (int i = 0; i < kDimensions; ++i) placed[i][j] = arms[j][i] + motion.shift[i];
      placed[kDimensions][j] = blobs[j].variance * scale * scale + blur;
    }
    const Columns sums = pulls_on(placed, pair_.variance + blur);
    for (std::size_t j = 0; j < blobs.size(); ++j) {
      std::array<float, 3> force{};
      for (int i = 0; i < kDimensions; ++i) force[i] = blobs[j].mass * sums[i][j];
      slope.add(blobs[j].mass * sums[kDimensions][j], force, arms[j]);
    }
  }

  /// From places and variances to forces and scores.
  HWY_INLINE Columns pulls_on(const Columns& placed, float typical_variance) const {
    std::array<std::array<Real, kDimensions + 1>, 2> sums;
    for (auto& half : sums) half.fill(all(0));
    for (const Blob& blob : a_) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const auto load = [&](int row) HWY_ATTR {
          return hn::LoadU(Floats(), placed[row].data() + half * kLanes);
        };
        std::array<Real, kDimensions> apart;
        Real squared = all(0);
        for (int i = 0; i < kDimensions; ++i) {
          apart[i] = all(blob.at[i]) - load(i);
          squared = hn::MulAdd(apart[i], apart[i], squared);
        }
        const Real ratio = all(typical_variance) / (all(blob.variance) + load(kDimensions));
        Real term = all(blob.mass) * ratio * bell(squared * ratio * all(1 / typical_variance));
        if constexpr (kDimensions == 3) term = term * hn::Sqrt(ratio);
        sums[half][kDimensions] = sums[half][kDimensions] + term;
        term = term * ratio;
        for (int i = 0; i < kDimensions; ++i)
          sums[half][i] = hn::MulAdd(term, apart[i], sums[half][i]);
      }
    }
    Columns result;
    for (int half = 0; half < 2; ++half) {
      for (int i = 0; i <= kDimensions; ++i) {
        hn::StoreU(sums[half][i], Floats(), result[i].data() + half * kLanes);
      }
    }
    return result;
  }

  const PackedPair& pair_;
  std::span<const Blob> a_;
  std::span<const Blob> b_;
};

template <int kDimensions>
void run_trial(const Batch& batch, Index index, Trial& trial) {
  const PackedPair& pair = batch.pairs[index / batch.trials];
  const TrialRunner<kDimensions> trier(batch, pair);
  if (const int count = batch.rotations_per_trial(); count > 0) {
    trial.motion = trier.vote(batch.rotations.subspan(index % batch.trials * count, count));
  }
  climb<kDimensions>(batch, pair, trial, trier);
}

}  // namespace

SearchKernel search_kernel_for(int dimensions) {
  return dimensions == 2 ? run_trial<2> : run_trial<3>;
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

SearchKernel search_kernel(InstructionSet set, int dimensions) {
  return GPUDIST_FOR_INSTRUCTION_SET(for_floats(set), search_kernel_for)(dimensions);
}

}  // namespace gpudist::cpu
#endif
