// The verifier for one thread, compiled by Highway once per instruction set. A vector stands for a
// warp, and the thread is the whole team.

#include "neighbours/cpu/verification_kernel.hpp"

#include <bit>

#include "neighbours/verification/verification.hpp"

#define GPUDIST_WITHOUT_VPOPCNTDQ
#include "runtime/cpu_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbours/cpu/verification_kernel.cpp"
#include <hwy/foreach_target.h>  // must precede highway.h
#include <hwy/highway.h>

#undef GPUDIST_LANE_FUNCTION
#define GPUDIST_LANE_FUNCTION HWY_INLINE
#define GPUDIST_STEP_FUNCTION HWY_NOINLINE
#define GPUDIST_UNROLL _Pragma("GCC unroll 10")

HWY_BEFORE_NAMESPACE();
namespace gpudist::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using namespace verification;  // NOLINT(google-build-using-namespace)

// The compiler's own vectors read like a CUDA thread's scalars. Highway adds what they lack.
constexpr int kLanes = std::clamp<int>(HWY_LANES(float), 4, 16);
using Floats [[gnu::vector_size(4 * kLanes)]] = float;
using Mask = decltype(Floats{} < 0);
constexpr hn::CappedTag<float, kLanes> kTag;
constexpr int kStep = hn::MaxLanes(kTag);

HWY_INLINE Floats splat(float value) { return value - Floats{}; }
HWY_INLINE float lane_of(const Floats& values, int lane) { return values[lane]; }
HWY_INLINE float magnitude(float value) { return std::abs(value); }
HWY_INLINE Floats magnitude(Floats values) { return values < 0 ? -values : values; }
HWY_INLINE int ones(unsigned word) { return __builtin_popcount(word); }

HWY_INLINE Floats load(const float* first) {
  Floats values;
  std::memcpy(&values, first, sizeof(values));
  return values;
}

HWY_INLINE Floats lane_numbers() {
  constexpr std::array<float, 16> kNumbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers.data());
}

HWY_INLINE Floats root(Floats values) {
  auto* lanes = reinterpret_cast<float*>(&values);
  for (int i = 0; i < kLanes; i += kStep)
    hn::StoreU(hn::Sqrt(hn::LoadU(kTag, lanes + i)), kTag, lanes + i);
  return values;
}

HWY_INLINE unsigned bits(Mask mask) {
  std::array<float, kLanes> lanes;
  std::memcpy(lanes.data(), &mask, sizeof(mask));
  unsigned word = 0;
  for (int i = 0; i < kLanes; i += kStep) {
    std::array<std::uint8_t, 8> bytes{};
    hn::StoreMaskBits(kTag, hn::MaskFromVec(hn::LoadU(kTag, &lanes[i])), bytes.data());
    word |= (bytes[0] | bytes[1] << 8) << i;
  }
  return word;
}

HWY_INLINE float total(Floats values) {
  std::array<float, kLanes> lanes;
  std::memcpy(lanes.data(), &values, sizeof(values));
  GPUDIST_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

constexpr int kTeamWarps = 1;
constexpr int kTeamThreads = 1;
int team_warp() { return 0; }
int team_thread() { return 0; }
void sync_team() {}
void lower(std::uint32_t& shared, std::uint32_t value) { shared = std::min(shared, value); }

template <class Candidate>
Candidate best_in_team(const Candidate& own) {
  return own;
}

#include "neighbours/verification/verifier_inl.hpp"

}  // namespace

TwoView verify_pair(std::span<Match> matches, std::array<const Keypoint*, 2> keypoints,
                    const Verification& options) {
  Workspace workspace;
  const PairInput pair{matches.data(), static_cast<int>(matches.size()), keypoints};
  const Verdict verdict = Verifier(pair, options, workspace).verdict();
  if (verdict.geometry == TwoView::kNone) return {};
  std::array<std::vector<Match>, 2> sorted;
  for (int i = 0; i < pair.count; ++i)
    sorted[agrees(verdict, pair.at(i, 0), pair.at(i, 1)) ? 0 : 1].push_back(matches[i]);
  if (std::ssize(sorted[0]) < options.min_inliers) return {};
  std::ranges::copy(sorted[1], std::ranges::copy(sorted[0], matches.begin()).out);
  return verdict.two_view(static_cast<int>(sorted[0].size()));
}

}  // namespace gpudist::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpudist::cpu {

TwoView verify(InstructionSet set, std::span<Match> matches,
               std::array<const Keypoint*, 2> keypoints, const Verification& options) {
  return GPUDIST_FOR_INSTRUCTION_SET(set, verify_pair)(matches, keypoints, options);
}

}  // namespace gpudist::cpu
#endif
