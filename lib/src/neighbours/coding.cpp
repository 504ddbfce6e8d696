#include "neighbours/coding.hpp"

#include <algorithm>
#include <numeric>

namespace gpudist {
namespace {

/// Two rows of shorts within this length have a score that fits.
constexpr double kLongestShorts = 0x1p14;

BitOrder order_of(const metrics::BitRatio& ratio) {
  if (ratio.numerator.shared != 0) return BitOrder::shared;
  return ratio.denominator.shared != 0 ? BitOrder::share : BitOrder::differing;
}

struct SampleRow {
  std::vector<double> values;
  double size = 0;  ///< its largest weighted value, from the centre
};

}  // namespace

Frame::Frame(const Ranking& ranking, Code code, DescriptorRows sample, Use use)
    : coding_{ranking.format.metric, code, ranking.format.columns,
              is_rounded(ranking.format) || is_float(code)} {
  const auto& [metric, type, columns] = ranking.format;
  coding_.forgives_clamping = metric == Metric::l2 && use != Use::keys;
  double most_gain = use == Use::keys ? 1024 : use == Use::sieves ? 1 : 0.5;
  coding_.largest_product = 2 * 128 * 128 * static_cast<double>(columns);
  if (metric == Metric::hamming) {
    coding_.order = order_of(ranking.ratio);
    coding_.largest_product = 16 * static_cast<double>(columns);
    // A share's scores have no room for the low bits, and need a fine grid of multipliers.
    most_gain = coding_.order == BitOrder::share ? 256 : std::max(most_gain, 1.0);
  } else {
    if (!coding_.is_rounded && type == ScalarType::uint8) coding_.offset = 128;
    centre_.assign(columns, coding_.offset);
    coding_.centre = centre_.data();
    std::tie(coding_.lowest, coding_.highest) = std::pair(-128, 127);
  }
  if (ranking.weights != nullptr) {
    root_weights_.assign(ranking.weights, ranking.weights + columns);
    for (double& weight : root_weights_) weight = std::sqrt(weight);
    coding_.root_weights = root_weights_.data();
  }
  if (coding_.is_rounded) fit(type, sample, use == Use::keys ? 1.8 : 1.1);
  coding_.gain = is_float(code) ? 0.5 : most_gain;
  while (!is_float(code) && 3 * coding_.largest_product * coding_.gain >= 0x1p31) coding_.gain /= 2;
}

// Bytes leave room for values `headroom` times the sample's. The widest eighth of the sample is
// left out, so that a few outliers do not coarsen all codes.
void Frame::fit(ScalarType type, DescriptorRows sample, double headroom) {
  const Index columns = coding_.columns;
  const auto centred = [&](const SampleRow& row, Index i) {
    return (row.values[i] - centre_[i]) * (root_weights_.empty() ? 1 : root_weights_[i]);
  };
  std::vector<SampleRow> rows;
  for (Index pick = 0, count = std::min(sample.rows, kSampleRows); pick < count; ++pick) {
    std::vector<double> values(columns);
    with_element_type(type, [&]<class T>(T /*type*/) {
      const auto* row = reinterpret_cast<const T*>(sample.row(pick * sample.rows / count));
      std::transform(row, row + columns, values.begin(),
                     [](T x) { return static_cast<double>(x); });
    });
    if (!std::isnan(values[0])) rows.push_back({std::move(values)});
  }
  if (rows.empty()) rows.push_back({std::vector<double>(columns)});
  const std::span usual = std::span(rows).first(rows.size() - rows.size() / 8);
  const auto sort_by_size = [&] {
    for (SampleRow& row : rows) {
      double size = 0;
#pragma omp simd reduction(max : size)
      for (Index i = 0; i < columns; ++i) size = std::max(size, std::abs(centred(row, i)));
      row.size = size;
    }
    std::ranges::sort(rows, {}, &SampleRow::size);
  };
  sort_by_size();
  // Moving the rows would change their inner products.
  if (coding_.metric == Metric::l2) {
    for (const SampleRow& row : usual)
      std::ranges::transform(row.values, centre_, centre_.begin(), std::plus());
    for (double& sum : centre_) sum /= static_cast<double>(usual.size());
    sort_by_size();
  }

  const double widest = rows.back().size > 0 ? std::min(rows.back().size, 1e300) : 1;
  const double size = usual.back().size > 0 ? std::min(usual.back().size, widest) : widest;
  // In units of `size`.
  double longest = 1;
  double squares = 0;
  for (const SampleRow& row : usual) {
    double own = 0;
#pragma omp simd reduction(+ : own)
    for (Index i = 0; i < columns; ++i) own += std::pow(centred(row, i) / size, 2);
    own = std::min(own, static_cast<double>(columns));
    longest = std::max(longest, std::sqrt(own));
    squares += own;
  }
  double scale = 0x1p12 / std::min(widest, size * 0x1p14);
  coding_.highest = coding_.code == Code::halves ? 65504 : 0x1p40;
  if (coding_.code == Code::bytes) {
    coding_.highest = 127;
    scale = 127 / (size * headroom);
  } else if (coding_.code == Code::shorts) {
    coding_.highest = kLongestShorts;
    coding_.largest_product = 2 * kLongestShorts * kLongestShorts;
    scale = kLongestShorts / (2 * longest * size);
  }
  coding_.lowest = -coding_.highest;
  coding_.scale = std::clamp(scale, 0x1p-480, 0x1p480);
  const double mean = std::max(squares / static_cast<double>(usual.size()), 0.01);
  const double length = coding_.typical_length =
      std::clamp(std::sqrt(mean) * size * coding_.scale, 0.01, 0x1p20);
  const double error = !is_float(coding_.code)        ? std::sqrt(static_cast<double>(columns) / 12)
                       : coding_.code == Code::halves ? 0x1p-12 * length
                                                      : 0x1p-24 * length;
  coding_.error_share = std::min(error / length, 1.0);
  coding_.typical_slack = coding_.terms_of({length * length, error * error}).slack;
}

}  // namespace gpudist
