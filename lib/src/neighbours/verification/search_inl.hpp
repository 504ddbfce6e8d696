// Finds the model of one kind that most voters agree with. See verifier_inl.hpp on how this is
// included.

GPUDIST_LANE_FUNCTION Tie<Floats> ties_at(const Points& points, int first_in_a, int first_in_b) {
  return {load(&points.columns[0][first_in_a]), load(&points.columns[1][first_in_a]),
          load(&points.columns[2][first_in_b]), load(&points.columns[3][first_in_b])};
}

GPUDIST_LANE_FUNCTION Tie<Floats> ties_at(const Points& points, int first) {
  return ties_at(points, first, first);
}

/// The lanes that hold a point, if the first holds point `first`.
GPUDIST_LANE_FUNCTION auto is_filled(const Points& points, int first) {
  return lane_numbers() < static_cast<float>(points.count - first);
}

/// How many points of the range agree. With a `shift`, each point of a gets another's partner.
template <class Kind>
GPUDIST_LANE_FUNCTION int agreeing(const Matrix<float>& model, const Points& points, float reach,
                                   int first = 0, int end = kMostVoters, int shift = 0) {
  int count = 0;
  for (end = std::min(end, points.count); first < end; first += kLanes) {
    const int partner = first + shift - (first + shift < points.count ? 0 : points.count);
    const Error<Floats> error = Kind::error(model, ties_at(points, first, partner));
    count += ones(bits(error.is_within(reach)) & bits(is_filled(points, first)));
  }
  return count;
}

/// Sums over points, in one order whatever the number of lanes.
template <int kCount>
class Sums {
 public:
  /// Those that the points from `first` on are added to.
  GPUDIST_LANE_FUNCTION std::array<Floats, kCount>& at(int first) {
    return parts_[first / kLanes % kParts];
  }

  GPUDIST_LANE_FUNCTION std::array<float, kCount> totals() {
    std::array<float, kCount> found;
    GPUDIST_UNROLL
    for (int i = 0; i < kCount; ++i) {
      for (int half = kParts / 2; half > 0; half /= 2) {
        for (int part = 0; part < half; ++part) parts_[part][i] += parts_[part + half][i];
      }
      found[i] = total(parts_[0][i]);
    }
    return found;
  }

 private:
  static constexpr int kParts = kGroup / kLanes;
  std::array<std::array<Floats, kCount>, kParts> parts_{};
};

/// An error of this share of the largest, both squared, halves an inlier's worth. If all inliers
/// counted alike, a model would bend to take in wrong matches.
inline constexpr float kSoftness = 0.125F;

/// Each inlier adds up to 1 to the score.
struct Fit {
  Matrix<float> model{};
  float score = 0;
};

/// The normal equations of the voters within `width`, and then the model's score.
template <class Kind>
GPUDIST_STEP_FUNCTION std::array<float, kNormalSums + 1> measure(const Matrix<float>& model,
                                                                 const Points& voters, float reach,
                                                                 float width) {
  Sums<kNormalSums + 1> sums;
  for (int first = 0; first < voters.count; first += kLanes) {
    const Tie<Floats> ties = ties_at(voters, first);
    const Error<Floats> error = Kind::error(model, ties);
    const Floats squared = is_filled(voters, first) ? error.over / error.under : splat(-1);
    std::array<Floats, kNormalSums + 1>& own = sums.at(first);
    const auto is_inlier = (squared >= 0) & (squared < reach);
    own[kNormalSums] += is_inlier ? (reach - squared) / (reach + squared / kSoftness) : splat(0);
    const Floats weight = kSoftness * width / (kSoftness * width + squared);
    const auto counts = (squared >= 0) & (squared < width);
    auto rows = Kind::rows(model, ties);
    GPUDIST_UNROLL
    for (Row& row : rows) {
      GPUDIST_UNROLL
      for (int i = 0; i < 10; ++i) {
        row[i] = counts ? weight * row[i] : splat(0);
        GPUDIST_UNROLL
        for (int j = 0; j < i + 1 - i / 9; ++j) own[i * (i + 1) / 2 + j] += row[i] * row[j];
      }
    }
  }
  return sums.totals();
}

/// Local optimisation. A sample's model is off away from its points, so the first refits take in
/// more than its inliers.
template <class Kind>
GPUDIST_STEP_FUNCTION Fit refined(Matrix<float> model, const Points& voters, float reach) {
  float widening = 8;
  constexpr int kMostRefits = 12;
  constexpr float kLeastGain = 0.1F;
  model = scaled<float>(unit(scaled<double>(model)));
  Fit best;
  for (int refit = 0; refit < kMostRefits; ++refit, widening /= 2) {
    const auto sums = measure<Kind>(model, voters, reach, std::max(widening, 1.0F) * reach);
    const float gain = sums[kNormalSums] - best.score;
    if (gain > 0) best = {model, sums[kNormalSums]};
    if (gain < kLeastGain && widening < 1) break;
    model = improved(model, sums.data(), Kind::kGeometry == TwoView::kFundamental);
  }
  return best;
}

/// A model from a sample, and its inliers.
struct Candidate {
  Matrix<float> model;
  int inliers;
  int number;  ///< settles ties

  GPUDIST_LANE_FUNCTION bool beats(const Candidate& other) const {
    return inliers != other.inliers ? inliers > other.inliers : number < other.number;
  }
};

/// RANSAC on points in a random order, in rounds whose groups the team's warps share.
template <class Solver>
struct Search {
  const Solver& solver;
  const Points& points;
  float reach;
  std::uint32_t seed;

  /// Gives up on a model once it is unlikely to have more inliers than `bar`.
  GPUDIST_LANE_FUNCTION int inliers_of(const Matrix<float>& model, int bar) const {
    constexpr int kStride = 2 * kGroup;
    const float share = static_cast<float>(bar) / static_cast<float>(points.count);
    int count = 0;
    for (int seen = 0; seen < points.count; seen += kStride) {
      const float expected = share * static_cast<float>(seen);
      const float lag = expected - static_cast<float>(count);
      if (lag > 0 && lag * lag > 6 * expected) return 0;
      count += agreeing<Solver>(model, points, reach, seen, seen + kStride);
    }
    return count;
  }

  /// The samples of a group lie side by side, so that no lane gathers.
  GPUDIST_LANE_FUNCTION std::array<int, Solver::kSample> first_sample(const Points& pool,
                                                                      int group) const {
    Random random{mixed(seed + group)};
    std::array<int, Solver::kSample> places;
    // Floyd's way to draw without repetition.
    GPUDIST_UNROLL
    for (int i = 0; i < Solver::kSample; ++i) {
      const int last = pool.count - Solver::kSample + i;
      places[i] = random.below(last + 1);
      GPUDIST_UNROLL
      for (int j = 0; j < i; ++j) places[i] = places[i] == places[j] ? last : places[i];
    }
    return places;
  }

  /// Of samples from `pool`.
  GPUDIST_STEP_FUNCTION Candidate best_of_round(const Points& pool, int round, int bar) const {
    Candidate best{};
    for (int group = team_warp(); group < kRoundGroups; group += kTeamWarps) {
      const auto places = first_sample(pool, round * kRoundGroups + group);
      for (int first = 0; first < kGroup; first += kLanes) {
        std::array<Tie<Floats>, Solver::kSample> ties;
        GPUDIST_UNROLL
        for (int i = 0; i < Solver::kSample; ++i) ties[i] = ties_at(pool, places[i] + first);
        const auto solved = solver.solve(ties);
        GPUDIST_UNROLL
        for (int i = 0; i < static_cast<int>(solved.size()); ++i) {
          for (unsigned lanes = solved[i].sound; lanes != 0; lanes &= lanes - 1) {
            const int lane = ones(~lanes & (lanes - 1));
            Candidate each{{}, 0, (i * kRoundGroups + group) * kGroup + first + lane};
            GPUDIST_UNROLL
            for (int j = 0; j < 9; ++j) each.model[j] = lane_of(solved[i].model[j], lane);
            each.inliers = inliers_of(each.model, bar);
            if (each.beats(best)) best = each;
          }
        }
      }
    }
    return best_in_team(best);
  }

  /// Improves `best` for all `voters`. It goes on until a model with more inliers among the points,
  /// and at least `fewest`, would have been found 999 times in 1,000.
  GPUDIST_STEP_FUNCTION Fit improve(Fit best, const Points& voters, int fewest) const {
    constexpr double kCleanSamples = 6.9;
    // With a smaller share of inliers, no sample would be clean.
    const int least_bar = points.count * (Solver::kSample - 1) / 70;
    if (points.count <= Solver::kSample) return best;
    const double samples = ways_to_choose(points.count, Solver::kSample);
    double clean = ways_to_choose(fewest, Solver::kSample);
    int record = Solver::kSample;
    for (int round = 0; round < Solver::kMostRounds; ++round) {
      if (round * kRoundGroups * kGroup * clean > kCleanSamples * samples) break;
      const Candidate found = best_of_round(points, round, std::max(record, least_bar));
      if (found.inliers <= record) continue;
      record = found.inliers;
      using Kind = std::conditional_t<std::is_base_of_v<Fundamental, Solver>, Fundamental, Solver>;
      const Fit fit = refined<Kind>(found.model, voters, reach);
      if (fit.score > best.score) best = fit;
      fewest = std::max(fewest, agreeing<Solver>(best.model, points, reach));
      clean = ways_to_choose(fewest, Solver::kSample);
    }
    return best;
  }
};
