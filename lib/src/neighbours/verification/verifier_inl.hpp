// Decides which geometry, if any, the matches of one pair have.
//
// Highway compiles a function once per instruction set only if its text is in that set's namespace,
// so this file has no guard or namespace. Include it inside one that sees verification.hpp's, with
// GPUDIST_LANE_FUNCTION (inlined), GPUDIST_STEP_FUNCTION (not) and GPUDIST_UNROLL defined, and
//   Floats, kLanes      a number in each of a warp's lanes, with arithmetic, comparisons and ?:
//   splat(x), lane_numbers(), load(first), lane_of(x, lane), root(x), magnitude(x)
//   bits(comparison), ones(bits)
//   total(x)            adds the upper half of the lanes to the lower, until one is left
// A *team* of warps verifies a pair. They share the samples, and all do the rest alike:
//   kTeamWarps, team_warp(), kTeamThreads, team_thread(), sync_team()
//   best_in_team(candidate), lower(shared, value)

#include "neighbours/verification/geometries_inl.hpp"
#include "neighbours/verification/search_inl.hpp"

/// Whether a match of the pair is an inlier.
GPUDIST_LANE_FUNCTION bool agrees(const Verdict& verdict, Keypoint a, Keypoint b) {
  const Frame& frame = verdict.frame;
  const Tie<float> tie{frame(a.x, 0), frame(a.y, 1), frame(b.x, 2), frame(b.y, 3)};
  if (verdict.geometry == TwoView::kHomography)
    return Homography::error(verdict.model, tie).is_within(verdict.reach);
  return Fundamental::error(verdict.model, tie).is_within(verdict.reach);
}

class Verifier {
 public:
  GPUDIST_LANE_FUNCTION Verifier(const PairInput& pair, const Verification& options,
                                 Workspace& shared)
      : pair_(pair),
        options_(options),
        shared_(shared),
        voters_(shared.voters),
        picked_(pair.count < kMostVoters ? pair.count : kMostVoters) {}

  /// It may still have too few inliers.
  GPUDIST_LANE_FUNCTION Verdict verdict() {
    if (pair_.count < options_.min_inliers) return {};
    seed_ = mixed(mixed(pair_.count) + pair_.matches[0].rows[1]);
    elect_voters();
    if (voters_.count <= Homography::kSample) return {};
    const Frame frame = frame_voters();
    const float distance = static_cast<float>(options_.max_error) * frame.scale;
    reach_ = distance * distance;

    const auto fewest = static_cast<int>(options_.min_inliers * voters_.count / pair_.count);
    Fit epipolar = search(Fundamental{}, voters_, {}, fewest);
    // Where right matches are rare, they are less so among those with the closest descriptors.
    if (voters_.count > 2 * kClosest &&
        3 * agreeing<Fundamental>(epipolar.model, voters_, reach_) < voters_.count)
      epipolar = search(Guided{}, choose_closest(), epipolar, 0);
    epipolar = resampled(epipolar);
    const int support = agreeing<Fundamental>(epipolar.model, voters_, reach_);
    const Fit plane = search(Homography{}, voters_, {}, std::max(fewest, support / 2));
    // Samples from a dominant plane leave the epipole open, and end the first search early.
    if (2 * agreeing<Homography>(plane.model, voters_, reach_) >= support) {
      const Points& off_plane = choose<Homography>(plane.model, 4 * reach_, false);
      epipolar = search(Parallax{{}, plane.model}, off_plane, epipolar, 0);
    }
    const bool is_epipolar = is_real<Fundamental>(epipolar.model);
    if (is_real<Homography>(plane.model) &&
        !(is_epipolar && has_depth(epipolar.model, plane.model)))
      return {TwoView::kHomography, plane.model, frame, reach_};
    return is_epipolar ? Verdict{TwoView::kFundamental, epipolar.model, frame, reach_} : Verdict{};
  }

 private:
  /// Evidence is weighed at the allowed error, at half of it, and so on.
  static constexpr int kLevels = 3;
  /// A false geometry joins two strangers, but false depth only lets in a few wrong matches.
  static constexpr double kOddsForGeometry = 100;
  static constexpr double kOddsForDepth = 5;
  static constexpr int kClosest = 48;

  GPUDIST_LANE_FUNCTION int match_of(int picked) const {
    return static_cast<int>(Index{picked} * pair_.count / picked_);
  }

  /// Matches that share a place in either image are one piece of evidence, so only that with the
  /// closest descriptors votes. Cells that share a hash lose a few more, which does no harm.
  GPUDIST_STEP_FUNCTION void elect_voters() {
    for (int side = 0; side < 2; ++side) {
      for (int i = team_thread(); i < 1 << kCellBits; i += kTeamThreads) shared_.owners[i] = ~0U;
      sync_team();
      for (int i = team_thread(); i < picked_; i += kTeamThreads)
        lower(shared_.owners[cell_of(i, side)], rank_of(i));
      sync_team();
      for (int i = team_thread(); i < picked_; i += kTeamThreads) {
        shared_.is_outvoted[i] =
            (side == 1 && shared_.is_outvoted[i]) || shared_.owners[cell_of(i, side)] != rank_of(i);
      }
      sync_team();
    }
    if (team_thread() == 0) {
      Random random{seed_};
      int count = 0;
      for (int i = 0; i < picked_; ++i) {
        if (shared_.is_outvoted[i]) continue;
        const int place = random.below(count + 1);
        shared_.places[count] = static_cast<std::uint16_t>(i);
        shared_.places[count++] = shared_.places[place];
        shared_.places[place] = static_cast<std::uint16_t>(i);
      }
      voters_.count = count;
    }
    sync_team();
  }

  GPUDIST_LANE_FUNCTION int cell_of(int picked, int side) const {
    const Keypoint at = pair_.at(match_of(picked), side);
    const auto width = static_cast<float>(options_.max_error);
    const std::uint32_t hash = mixed(bits_of(floorf(at.x / width)));
    return static_cast<int>(mixed(hash + bits_of(floorf(at.y / width))) >> (32 - kCellBits));
  }

  /// In the order of the measures, and different for each.
  GPUDIST_LANE_FUNCTION std::uint32_t rank_of(int picked) const {
    const std::uint32_t word = bits_of(static_cast<float>(pair_.matches[match_of(picked)].measure));
    return (word >> 31 != 0 ? ~word : word | 1U << 31) / kMostVoters * kMostVoters + picked;
  }

  GPUDIST_LANE_FUNCTION static std::uint32_t bits_of(float value) {
    std::uint32_t word = 0;
    memcpy(&word, &value, sizeof(word));
    return word;
  }

  GPUDIST_STEP_FUNCTION Frame frame_voters() {
    auto& columns = voters_.columns;
    for (int i = team_thread(); i < voters_.count + kGroup; i += kTeamThreads) {
      const int match = match_of(shared_.places[i % voters_.count]);
      shared_.measures[i] = static_cast<float>(pair_.matches[match].measure);
      for (int side = 0; side < 2; ++side) {
        columns[2 * side][i] = pair_.at(match, side).x;
        columns[2 * side + 1][i] = pair_.at(match, side).y;
      }
    }
    sync_team();
    // The voters are shuffled, so a few tell the extent well enough.
    Frame frame;
    float extent = 0;
    for (int column = 0; column < 4; ++column) {
      for (int i = 0; i < kGroup; ++i) frame.centre[column] += columns[column][i] / kGroup;
      for (int i = 0; i < kGroup; ++i)
        extent += magnitude(columns[column][i] - frame.centre[column]);
    }
    frame.scale = 2 * kGroup / extent;
    sync_team();
    for (int i = team_thread(); i < voters_.count + kGroup; i += kTeamThreads) {
      for (int column = 0; column < 4; ++column)
        columns[column][i] = frame(columns[column][i], column);
    }
    sync_team();
    return frame;
  }

  /// The voters within `reach` of a model, or the others. They last until the next call.
  template <class Kind>
  GPUDIST_STEP_FUNCTION const Points& choose(const Matrix<float>& model, float reach,
                                             bool are_within) {
    sync_team();
    int count = 0;
    for (int first = 0; first < voters_.count; first += kLanes) {
      const unsigned within = bits(Kind::error(model, ties_at(voters_, first)).is_within(reach));
      note(first, are_within ? within : ~within, count);
    }
    return noted(count);
  }

  /// About kClosest voters. The limit comes from a sample.
  GPUDIST_STEP_FUNCTION const Points& choose_closest() {
    const int sampled = std::min(voters_.count, 8 * kGroup);
    float limit = -HUGE_VALF;
    for (int taken = 0; taken * voters_.count < kClosest * sampled;) {
      float next = HUGE_VALF;
      for (int i = 0; i < sampled; ++i) {
        if (shared_.measures[i] > limit) next = std::min(next, shared_.measures[i]);
      }
      limit = next;
      taken = 0;
      for (int i = 0; i < sampled; ++i) taken += shared_.measures[i] <= limit ? 1 : 0;
    }
    sync_team();
    int count = 0;
    for (int first = 0; first < voters_.count; first += kLanes)
      note(first, bits(load(&shared_.measures[first]) <= limit), count);
    return noted(count);
  }

  /// Adds some of the voters from `first` on to a list.
  GPUDIST_LANE_FUNCTION void note(int first, unsigned lanes, int& count) {
    for (lanes &= bits(is_filled(voters_, first)); lanes != 0; lanes &= lanes - 1, ++count) {
      if (team_thread() == 0)
        shared_.places[count] = static_cast<std::uint16_t>(first + ones(~lanes & (lanes - 1)));
    }
  }

  GPUDIST_LANE_FUNCTION const Points& noted(int count) {
    Points& subset = shared_.subset;
    if (team_thread() == 0) subset.count = count;
    sync_team();
    for (int i = team_thread(); count > 0 && i < count + kGroup; i += kTeamThreads) {
      for (int column = 0; column < 4; ++column)
        subset.columns[column][i] = voters_.columns[column][shared_.places[i % count]];
    }
    sync_team();
    return subset;
  }

  template <class Solver>
  GPUDIST_LANE_FUNCTION Fit search(const Solver& solver, const Points& points, const Fit& best,
                                   int fewest) const {
    return Search<Solver>{solver, points, reach_, seed_}.improve(best, voters_, fewest);
  }

  /// Few inliers may hold a model that is only partly right, which refits cannot leave. Samples
  /// from near it can.
  GPUDIST_STEP_FUNCTION Fit resampled(Fit best) {
    constexpr int kMostInliers = 128;
    constexpr int kPatience = 3;
    const Fundamental solver;
    for (int round = 0, idle = 0; idle < kPatience; ++round, ++idle) {
      const Points& pool = choose<Fundamental>(best.model, 16 * reach_, true);
      if (pool.count <= Fundamental::kSample || pool.count > kMostInliers) break;
      const Candidate found = Search<Fundamental>{solver, voters_, reach_, seed_}.best_of_round(
          pool, round, pool.count / 3);
      const Fit fit = refined<Fundamental>(found.model, voters_, reach_);
      if (fit.score > best.score + 0.5F) idle = -1;
      if (fit.score > best.score) best = fit;
    }
    return best;
  }

  /// How often a point of a agrees with another point's partner. This knows where the keypoints
  /// crowd, which the images' sizes would not tell.
  template <class Kind>
  GPUDIST_STEP_FUNCTION double chance_of(const Matrix<float>& model, const Points& points) const {
    constexpr int kTries = 4096;
    int hits = 1;
    int tries = 1;
    for (int shift = 1; shift < points.count && tries < kTries; ++shift, tries += points.count)
      hits += agreeing<Kind>(model, points, reach_, 0, points.count, shift);
    return static_cast<double>(hits) / tries;
  }

  template <class Kind>
  GPUDIST_STEP_FUNCTION bool stands_out(const Matrix<float>& model, const Points& points,
                                        int free) const {
    double chance = chance_of<Kind>(model, points);
    float reach = reach_;
    for (int level = 0; level < kLevels; ++level, reach /= 4, chance /= 2) {
      if (is_beyond_luck(agreeing<Kind>(model, points, reach), points.count, chance, free,
                         kOddsForGeometry))
        return true;
    }
    return false;
  }

  /// Points on a line fix only three of a model's freedoms. If most inliers are, in either image,
  /// the other points must bear the model out.
  template <class Kind>
  GPUDIST_STEP_FUNCTION bool is_real(const Matrix<float>& model) {
    if (!stands_out<Kind>(model, voters_, Kind::kSample)) return false;
    for (int side = 0; side < 2; ++side) {
      const Points& inliers = choose<Kind>(model, reach_, true);
      const int half = inliers.count / 2;
      const Line solver{{}, side == 0};
      const Candidate line =
          Search<Line>{solver, inliers, reach_, seed_}.best_of_round(inliers, 0, half);
      if (line.inliers <= half) continue;
      const Points& others = choose<Fundamental>(line.model, 4 * reach_, false);
      if (!stands_out<Kind>(model, others, Kind::kSample - 2)) return false;
    }
    return true;
  }

  /// Whether the fundamental matrix explains matches that the plane does not.
  GPUDIST_STEP_FUNCTION bool has_depth(const Matrix<float>& epipolar, const Matrix<float>& plane) {
    // As in COLMAP, a homography must hold 80%, but not of the inliers that are far from it.
    const Points& near_plane = choose<Homography>(plane, 16 * reach_, true);
    if (5 * agreeing<Homography>(plane, near_plane, reach_) <
        4 * agreeing<Fundamental>(epipolar, near_plane, reach_))
      return true;
    const Points& others = choose<Homography>(plane, reach_, false);
    auto chance = static_cast<float>(chance_of<Fundamental>(epipolar, others));
    float reach = reach_;
    for (int level = 0; level < kLevels && others.count > 0; ++level, reach /= 4, chance /= 2) {
      // Noise takes a point off the plane in any direction, so a near one agrees by luck more
      // often.
      Sums<1> sums;
      for (int first = 0; first < others.count; first += kLanes) {
        const Error<Floats> error = Homography::error(plane, ties_at(others, first));
        const Floats sine = root(reach * error.under / error.over);
        const Floats own = sine * (0.64F + 0.36F * sine * sine);
        sums.at(first)[0] +=
            is_filled(others, first) ? (own > chance ? own : splat(chance)) : splat(0);
      }
      const double mean = sums.totals()[0] / static_cast<double>(others.count);
      if (is_beyond_luck(agreeing<Fundamental>(epipolar, others, reach), others.count, mean, 2,
                         kOddsForDepth))
        return true;
    }
    return false;
  }

  const PairInput& pair_;
  const Verification& options_;
  Workspace& shared_;
  Points& voters_;
  int picked_;  ///< matches, evenly spaced, from which the voters come
  std::uint32_t seed_ = 0;
  float reach_ = 0;
};
