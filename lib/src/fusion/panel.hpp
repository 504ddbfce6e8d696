#pragma once

#include <array>
#include <optional>

#include "io/picture.hpp"
#include "io/points/point_collection.hpp"

namespace gpudist {

/// "2.5 nm", in the unit of the points.
std::string length_text(double length, const io::PointCollection& points);

/// A part of a picture that shows the density of points. As in a camera's frame, the second axis
/// points down.
class Panel {
 public:
  using Place = std::array<double, 2>;

  /// In pixels, but for the `centre` and the size of a `pixel`.
  Panel(io::Picture& picture, int left, int top, int width, int height, Place centre, double pixel);

  void add(Place point, double weight);
  /// Draws what was added, blurred by `sigma`, from black through red and yellow to white.
  void paint(double sigma);

  // These draw over that.
  void circle(Place centre, double radius);
  /// On a line, counted from the top.
  void label(const std::string& text, int line = 0);
  void scale_bar(const io::PointCollection& points);

 private:
  Place in_pixels(Place point) const;
  void blur(double sigma);

  io::Picture& picture_;
  int left_, top_, width_, height_;
  Place centre_;
  double pixel_;
  std::vector<double> density_;
};

}  // namespace gpudist
