#include "fusion/outputs.hpp"

#include <cmath>

namespace gpudist {

std::vector<Array> collection_datasets(const io::PointCollection& points) {
  const Index dimensions = points.dimensions;
  std::vector datasets{Array::of("offsets", points.offsets),
                       Array::of("points", points.points, {points.count(), dimensions})};
  if (points.spread == Spread::full) {
    datasets.push_back(
        Array::of("covariance", points.variances, {points.count(), dimensions, dimensions}));
  } else {
    const auto sigmas = std::make_shared<Uninitialised<double>>(points.variances.size());
    std::ranges::transform(points.variances, sigmas->begin(),
                           [](double variance) { return std::sqrt(variance); });
    const Shape shape = points.spread == Spread::isotropic ? Shape{points.count()}
                                                           : Shape{points.count(), dimensions};
    datasets.emplace_back(Array::of("sigma", *sigmas, shape)).owner = sigmas;
  }
  if (points.pixel_size)
    datasets.push_back({"pixel_size", ScalarType::float64, {}, &*points.pixel_size});
  for (const io::Column& column : points.columns) {
    std::string name = column.title;
    std::ranges::replace(name, '/', '_');
    datasets.push_back(Array::of("columns/" + name, column.values));
  }
  return datasets;
}

}  // namespace gpudist
