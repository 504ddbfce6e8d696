#pragma once

// What one query's scores say about its distances. A *level* is an integer that rises with the
// score, whatever its type.

#include <algorithm>
#include <cfloat>

#include "neighbours/coding.hpp"

namespace gpudist {

/// Between a float's bits and an integer of the same order, either way.
GPUDIST_HOST_DEVICE constexpr int ordered(int bits) { return bits ^ (bits >> 31 & INT_MAX); }

/// A row passes if product * multiplier + bias >= bar. For floats the multiplier is 1, and the bar
/// is a float's bits. The default lets no row pass.
struct Sieve {
  int multiplier = 0;
  int bar = INT_MAX;
};

/// Under BitOrder::share, two rows of a and b bits that share P have the level
/// -ceil(gain (a + b) / P), which a sieve tests without dividing.
class Levels {
 public:
  GPUDIST_HOST_DEVICE Levels(const Ranking& ranking, const Coding& coding, const RowTerms& query)
      : ranking_(&ranking),
        coding_(&coding),
        query_(query),
        unit_((coding.metric == Metric::dot ? 0.5 : 1) / (coding.scale * coding.scale) /
              query.stretch) {}

  /// It passes every row of this level or above.
  GPUDIST_HOST_DEVICE Sieve sieve(int level) const {
    if (is_float(coding_->code)) return {1, std::bit_cast<int>(float_at(level))};
    if (coding_->order != BitOrder::share) return {coding_->multiplier(), level};
    const double multiplier = fmax(-static_cast<double>(level), 1);
    if (multiplier * fmax(query_.base, 1) > 0x1p30) return {1, INT_MIN};
    return {static_cast<int>(multiplier), static_cast<int>(query_.base * coding_->gain)};
  }

  /// Of a row that got `score` under `sieve`.
  GPUDIST_HOST_DEVICE int level_of(int score, Sieve sieve, const int& bias) const {
    if (coding_->order != BitOrder::share) return is_float(coding_->code) ? ordered(score) : score;
    const Index shared = (Index{score} - bias) / sieve.multiplier;
    const Index total = static_cast<Index>(query_.base * coding_->gain) - bias;
    if (shared == 0) return total == 0 && ranking_->ratio.is_zero_if_equal ? 0 : INT_MIN;
    return static_cast<int>(-divide_up(total, shared));
  }

  /// No row of this level or below has a smaller measure, but for underflow. NaN if the query, or
  /// each of those rows, holds NaN.
  GPUDIST_HOST_DEVICE double least_measure(int level) const {
    const double highest = score_at(level);
    if (!coding_->is_rounded) return unit_ * (query_.base - std::floor(highest));
    if (is_float(coding_->code))
      return unit_ * (query_.base - highest - kRounding * std::abs(highest));
    // A bias that did not fit gives no less.
    return unit_ * (query_.base - (highest >= coding_->largest_product ? HUGE_VAL : highest));
  }

  /// No row of this level or above has a larger measure, if its slack is at most this.
  GPUDIST_HOST_DEVICE double most_measure(int level, double slack) const {
    const double lowest = score_at(level);
    if (!coding_->is_rounded) return unit_ * (query_.base - lowest);
    return unit_ * (query_.base - lowest + doubt(lowest, slack)) + ranking_->underflow;
  }

  GPUDIST_HOST_DEVICE double least_distance(int level) const {
    if (coding_->metric != Metric::hamming) return ranking_->least_distance(least_measure(level));
    const auto bits = static_cast<double>(ranking_->bits);
    if (coding_->order == BitOrder::differing)
      return ranking_->ratio(fmax(least_measure(level), 0), 0, bits);
    if (coding_->order == BitOrder::shared)
      return ranking_->ratio(1, std::floor(score_at(level) / 2), bits);
    if (level == INT_MIN) return ranking_->ratio(1, 0, bits);
    return ranking_->ratio(fmax(-1.0 - level - 2 * coding_->gain, 0), coding_->gain, bits);
  }

  /// Whether a row of this level or below, from `first_row` on, may come before `last`.
  GPUDIST_HOST_DEVICE bool may_beat(int level, Index first_row, const Neighbour& last) const {
    return is_nearer({least_distance(level), first_row}, last);
  }

  /// The lowest level that may.
  GPUDIST_HOST_DEVICE int bar(Index first_row, const Neighbour& last) const {
    if (last.index < 0) return INT_MIN;
    Index level = INT_MIN;
    for (Index step = Index{1} << 31; step > 0; step /= 2) {
      if (!may_beat(static_cast<int>(level + step - 1), first_row, last)) level += step;
    }
    return static_cast<int>(level);
  }

  /// Every row below the result is farther than a row of this level and slack.
  GPUDIST_HOST_DEVICE int floor(int level, double slack) const {
    if (!coding_->is_rounded) return level;
    const double score = score_at(level);
    return level_below(score - doubt(score, slack) - 2 * ranking_->underflow / unit_);
  }

  /// The level whose bound a row of this level would typically meet.
  GPUDIST_HOST_DEVICE int typical_floor(int level) const {
    if (!coding_->is_rounded) return level;
    return level_below(score_at(level) - query_.slack - coding_->typical_slack);
  }

 private:
  /// Of a score to float32.
  static constexpr double kRounding = 0x1p-22;

  GPUDIST_HOST_DEVICE static float float_at(int level) {
    constexpr int kInfinity = 0x7F800000;
    return std::bit_cast<float>(
        ordered(std::clamp(level, ordered(INT_MIN | kInfinity), +kInfinity)));
  }

  /// Without the gain.
  GPUDIST_HOST_DEVICE double score_at(int level) const {
    return (is_float(coding_->code) ? static_cast<double>(float_at(level)) : level) / coding_->gain;
  }

  /// Rounded down.
  GPUDIST_HOST_DEVICE int level_below(double score) const {
    score *= coding_->gain;
    if (!(score > (is_float(coding_->code) ? -FLT_MAX : INT_MIN + 1.0))) return INT_MIN;
    if (!is_float(coding_->code)) return static_cast<int>(score) - 1;
    return ordered(std::bit_cast<int>(static_cast<float>(fmin(score, FLT_MAX)))) - 1;
  }

  /// How far a score may be above that which gives the true measure.
  GPUDIST_HOST_DEVICE double doubt(double score, double slack) const {
    if (query_.is_loose) return HUGE_VAL;
    return 2.02 * (query_.slack + slack) +
           (is_float(coding_->code) ? kRounding * std::abs(score) : 1 / coding_->gain);
  }

  const Ranking* ranking_;
  const Coding* coding_;
  RowTerms query_;
  double unit_;
};

}  // namespace gpudist
