#include "fusion/panel.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "fusion/directions.hpp"

namespace gpudist {
namespace {

constexpr int kMargin = 16;

/// The longest of 1, 2 and 5 times a power of ten that is at most `most`.
double round_length(double most) {
  const double power = std::pow(10, std::floor(std::log10(most)));
  return power * (most >= 5 * power ? 5 : most >= 2 * power ? 2 : 1);
}

}  // namespace

std::string length_text(double length, const io::PointCollection& points) {
  const auto text = [](double value, const std::string& unit) {
    return concat(std::setprecision(value < 999 ? 3 : 6), value < 999 ? value : std::round(value),
                  unit.empty() ? "" : " ", unit);
  };
  if (points.unit != "px" || !points.pixel_size) return text(length, points.unit);
  return concat(text(length, "px"), " (", text(length * *points.pixel_size, "nm"), ")");
}

Panel::Panel(io::Picture& picture, int left, int top, int width, int height, Place centre,
             double pixel)
    : picture_(picture),
      left_(left),
      top_(top),
      width_(width),
      height_(height),
      centre_(centre),
      pixel_(pixel),
      density_(Index{width} * height) {}

Panel::Place Panel::in_pixels(Place point) const {
  return {(point[0] - centre_[0]) / pixel_ + (width_ - 1) / 2.0,
          (point[1] - centre_[1]) / pixel_ + (height_ - 1) / 2.0};
}

// The four pixels around a point share it.
void Panel::add(Place point, double weight) {
  const auto [x, y] = in_pixels(point);
  if (!(std::min(x, y) >= 0 && x < width_ - 1 && y < height_ - 1)) return;
  for (int corner = 0; corner < 4; ++corner) {
    const int column = static_cast<int>(x) + corner % 2;
    const int row = static_cast<int>(y) + corner / 2;
    density_[Index{row} * width_ + column] +=
        weight * (1 - std::abs(x - column)) * (1 - std::abs(y - row));
  }
}

void Panel::blur(double sigma) {
  const int reach = static_cast<int>(std::ceil(3 * sigma));
  std::vector<double> weights(reach + 1);
  for (int i = 0; i <= reach; ++i) weights[i] = std::exp(-i * i / (2 * sigma * sigma));
  // Each pass blurs the rows and transposes.
  for (const auto& [columns, rows] : {std::pair(width_, height_), {height_, width_}}) {
    std::vector<double> blurred(density_.size());
    for (Index cell = 0; cell < std::ssize(density_); ++cell) {
      const auto x = static_cast<int>(cell % columns);
      double& sum = blurred[Index{x} * rows + cell / columns];
      for (int step = std::max(-reach, -x); step <= std::min(reach, columns - 1 - x); ++step)
        sum += weights[std::abs(step)] * density_[cell + step];
    }
    density_ = std::move(blurred);
  }
}

void Panel::paint(double sigma) {
  constexpr double kGamma = 0.7;
  blur(std::clamp(sigma / pixel_, 0.5, width_ / 16.0));
  // A few of the lit pixels may saturate, so that a bead does not darken the rest.
  std::vector<double> lit = density_;
  std::erase(lit, 0);
  const auto brightest = lit.begin() + std::ssize(lit) / 2000;
  std::ranges::nth_element(lit, brightest, std::greater());
  for (int cell = 0; cell < width_ * height_ && !lit.empty(); ++cell) {
    const double level = 3 * std::pow(density_[cell] / *brightest, kGamma);
    for (int channel = 0; channel < 3; ++channel) {
      picture_.at(left_ + cell % width_, top_ + cell / width_).at(channel) =
          static_cast<std::uint8_t>(std::lround(255 * std::clamp(level - channel, 0.0, 1.0)));
    }
  }
}

void Panel::circle(Place centre, double radius) {
  constexpr io::Picture::Colour kBlue{70, 190, 255};
  const auto [x, y] = in_pixels(centre);
  const double reach = std::min<double>(radius / pixel_, 2 * width_);
  if (!(std::min(x, y) > -reach - 1 && x < width_ + reach && y < height_ + reach)) return;
  const auto steps = static_cast<int>(std::ceil(2 * fusion::kFullTurn * reach));
  for (int step = 0; step < steps; ++step) {
    const double angle = fusion::kFullTurn * step / steps;
    const auto column = static_cast<int>(std::lround(x + reach * std::cos(angle)));
    const auto row = static_cast<int>(std::lround(y + reach * std::sin(angle)));
    if (std::min(column, row) >= 0 && column < width_ && row < height_)
      picture_.at(left_ + column, top_ + row) = kBlue;
  }
}

void Panel::label(const std::string& text, int line) {
  picture_.print(left_ + kMargin, top_ + kMargin / 2 + (line + 1) * io::Picture::kLineHeight, text);
}

void Panel::scale_bar(const io::PointCollection& points) {
  constexpr int kThickness = 4;
  double step = pixel_;
  std::string unit = points.unit;
  if (const std::optional<double> nanometres = io::nanometres_in(unit, points.pixel_size)) {
    step *= *nanometres;
    unit = "nm";
    for (const char* larger : {"\u00b5m", "mm", "m"}) {
      if (width_ * step / 4 < 1000) break;
      step /= 1000;
      unit = larger;
    }
  }
  const double length = round_length(width_ * step / 4);
  const int top = top_ + height_ - kMargin - kThickness;
  picture_.fill(left_ + kMargin, top, static_cast<int>(std::lround(length / step)), kThickness,
                io::Picture::kWhite);
  picture_.print(left_ + kMargin, top - 2 * kThickness, concat(length, " ", unit));
}

}  // namespace gpudist
