#include "fusion/outputs.hpp"

namespace gpudist {

Result read_points(Context& context, Source source, const PointOptions& options) {
  std::optional<Source> in = std::move(source);
  const Output in_memory;
  Run run("read", context, in_memory, {&in});
  io::PointReading reading{options};
  reading.carries_columns = reading.writes_lengths = true;
  const Sides sides = read_sides(run, {in}, reading);
  if (sides.size() > 1)
    throw InputError(in->text(), " holds the two sets a and b; name one, as FILE:/a");
  const io::PointCollection& points = sides[0];
  std::vector<Array> datasets = collection_datasets(points);
  // A square root and its square would change the last bit.
  const auto sigma = std::ranges::find(datasets, "sigma", &Array::name);
  if (sigma != datasets.end()) *sigma = Array::of("scale", points.variances, sigma->shape);
  io::ResultWriter& result = run.result();
  result.attribute("units", points.unit);
  result.name_items(points.names);
  result.store(datasets);
  return run.finish(points.description);
}

}  // namespace gpudist
