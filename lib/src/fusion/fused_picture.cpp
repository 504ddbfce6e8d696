#include "fusion/fused_picture.hpp"

#include <algorithm>
#include <cmath>

namespace gpudist {

std::string describe(const Structure& structure, const io::PointCollection& points) {
  return concat(structure.symmetry > 1 ? concat(structure.symmetry, "-fold, ") : "",
                structure.resolution  ? "resolution " + length_text(*structure.resolution, points)
                : structure.is_shared ? "no resolution"
                                      : "no shared structure");
}

io::Picture picture_of(const io::PointCollection& points, const Fused& fused) {
  constexpr std::array<std::array<int, 2>, 3> kViews{{{0, 1}, {0, 2}, {1, 2}}};
  const int views = points.dimensions == 2 ? 1 : 3;
  const int side = points.dimensions == 2 ? 640 : 480;
  const int panels = views * static_cast<int>(fused.structures.size());
  const int columns = panels == 4 ? 2 : std::min(panels, 3);
  io::Picture picture(columns * side, static_cast<int>(divide_up(panels, columns)) * side);
  // All classes are drawn to one scale.
  const double pixel =
      2.8 * std::ranges::max(fused.structures, {}, &Structure::radius).radius / side;
  for (int i = 0; i < panels; ++i) {
    const auto [across, down] = kViews.at(i % views);
    Panel panel(picture, i % columns * side, i / columns * side, side, side, {}, pixel);
    Index sets = 0;
    double count = 0;
    for (Index set = 0; set < points.sets(); ++set) {
      if (fused.inlier[set] == 0 || fused.classes[set] != i / views) continue;
      ++sets;
      for (Index row = points.offsets[set]; row < points.offsets[set + 1]; ++row, ++count) {
        const double* point = &points.points[row * points.dimensions];
        panel.add({point[across], point[down]}, fused.weights[set]);
      }
    }
    // Few points need smoothing to read as a density, and many do not.
    panel.paint(fused.sigma * std::min(1.0, 3 / std::pow(count, 0.25)));
    std::vector<std::string> title;
    if (views > 1) title.push_back(concat("xyz"[across], "xyz"[down]));
    if (panels > views) title.push_back(concat("class ", i / views));
    if (i % views == 0) title.push_back(counted(sets, "particle"));
    panel.label(join(title, ", "));
    if (i % views == 0) panel.label(describe(fused.structures[i / views], points), 1);
    panel.scale_bar(points);
  }
  return picture;
}

}  // namespace gpudist
