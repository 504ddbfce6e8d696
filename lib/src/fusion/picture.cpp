#include <algorithm>
#include <cmath>

#include "fusion/fusion.hpp"
#include "gpudist/core/text.hpp"
#include "io/picture.hpp"

namespace gpudist {
namespace {

using io::Picture;

/// The density of points in a square about the origin, seen along one axis.
class Projection {
 public:
  Projection(int side, double pixel) : side_(side), pixel_(pixel), density_(Index{side} * side) {}

  /// Shares a point among the four pixels around it.
  void add(double across, double down) {
    const double x = across / pixel_ + (side_ - 1) / 2.0;
    const double y = down / pixel_ + (side_ - 1) / 2.0;
    if (!(std::min(x, y) >= 0 && std::max(x, y) < side_ - 1)) return;
    for (int corner = 0; corner < 4; ++corner) {
      const int column = static_cast<int>(x) + corner % 2;
      const int row = static_cast<int>(y) + corner / 2;
      density_[Index{row} * side_ + column] += (1 - std::abs(x - column)) * (1 - std::abs(y - row));
    }
  }

  /// By a Gaussian of `sigma` pixels.
  void blur(double sigma) {
    const int reach = static_cast<int>(std::ceil(3 * sigma));
    std::vector<double> weights(reach + 1);
    for (int i = 0; i <= reach; ++i) weights[i] = std::exp(-i * i / (2 * sigma * sigma));
    // Each pass blurs the rows and transposes.
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<double> blurred(density_.size());
      for (Index cell = 0; cell < std::ssize(density_); ++cell) {
        const auto x = static_cast<int>(cell % side_);
        double& sum = blurred[Index{x} * side_ + cell / side_];
        for (int step = std::max(-reach, -x); step <= std::min(reach, side_ - 1 - x); ++step) {
          sum += weights[std::abs(step)] * density_[cell + step];
        }
      }
      density_ = std::move(blurred);
    }
  }

  /// From black through red and yellow to white.
  void paint(Picture& picture, int left) const {
    constexpr double kGamma = 0.7;
    const double full = brightest();
    for (int cell = 0; cell < side_ * side_; ++cell) {
      const double level = full > 0 ? 3 * std::pow(density_[cell] / full, kGamma) : 0;
      for (int channel = 0; channel < 3; ++channel) {
        picture.at(left + cell % side_, cell / side_).at(channel) =
            static_cast<std::uint8_t>(std::lround(255 * std::clamp(level - channel, 0.0, 1.0)));
      }
    }
  }

 private:
  /// A few pixels may saturate, so that one hot pixel does not darken the rest.
  double brightest() const {
    constexpr int kSaturated = 20;
    std::vector<double> values = density_;
    std::ranges::nth_element(values, values.begin() + kSaturated, std::greater());
    return values[kSaturated];
  }

  int side_;
  double pixel_;
  std::vector<double> density_;
};

/// The longest of 1, 2 and 5 times a power of ten that is at most `most`.
std::string round_length(double most) {
  const auto exponent = static_cast<int>(std::floor(std::log10(most)));
  const double leading = most / std::pow(10, exponent);
  const int digit = leading >= 5 ? 5 : std::clamp(static_cast<int>(leading), 1, 2);
  return exponent >= 0 ? concat(digit, std::string(exponent, '0'))
                       : concat("0.", std::string(-exponent - 1, '0'), digit);
}

}  // namespace

Picture picture_of(const PointSets& sets, const Fused& fused, const std::string& unit) {
  constexpr int kMargin = 16;
  constexpr std::array<std::array<int, 2>, 3> kViews{{{0, 1}, {0, 2}, {1, 2}}};
  const int views = sets.dimensions == 2 ? 1 : 3;
  const int side = sets.dimensions == 2 ? 640 : 480;
  const double pixel = 2.8 * fused.radius / side;
  Picture picture{views * side, side, std::vector<Picture::Colour>(Index{views} * side * side)};
  for (int view = 0; view < views; ++view) {
    const auto [across, down] = kViews.at(view);
    Projection projection(side, pixel);
    double points = 0;
    for (Index set = 0; set < sets.sets(); ++set) {
      if (fused.inlier[set] == 0) continue;
      points += static_cast<double>(sets.size_of(set));
      for (Index row = sets.first_of(set); row < sets.first_of(set + 1); ++row) {
        const double* point = sets.points + row * sets.dimensions;
        projection.add(point[across], point[down]);
      }
    }
    // Few points need smoothing to read as a density, and many do not.
    const double share_of_sigma = std::min(1.0, 3 / std::pow(points, 0.25));
    projection.blur(std::clamp(share_of_sigma * fused.sigma / pixel, 0.5, side / 16.0));
    projection.paint(picture, view * side);
    if (views > 1)
      picture.print(view * side + kMargin, kMargin, concat("xyz"[across], "xyz"[down]));
  }
  // The picture's letters spell no angstrom.
  const bool is_angstrom = unit == "angstrom";
  const double step = is_angstrom ? pixel / 10 : pixel;
  const std::string length = round_length(side * step / 4);
  const auto bar = static_cast<int>(std::lround(parse_number<double>(length).value_or(0) / step));
  picture.fill(kMargin, side - kMargin - 4, bar, 4, Picture::kWhite);
  const std::string shown = is_angstrom ? "nm" : unit;
  picture.print(kMargin, side - kMargin - 24,
                Picture::can_print(shown) ? length + " " + shown : length);
  return picture;
}

}  // namespace gpudist
