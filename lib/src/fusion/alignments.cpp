#include "fusion/alignments.hpp"

#include "io/parts/fingerprint.hpp"
#include "io/parts/part.hpp"
#include "io/records/record.hpp"

namespace gpudist {
namespace {

using namespace io;

constexpr const char* kFingerprintName = "points_fingerprint";

/// Of the coordinates and the sets alone: poses stay right when the uncertainties change.
std::string fingerprint_of(std::vector<PointCollection> sides) {
  for (PointCollection& side : sides) {
    side = {.dimensions = side.dimensions, .points = side.points, .offsets = side.offsets};
  }
  Fingerprint fingerprint(kMiB);
  fingerprint.add(sides);
  return fingerprint.text();
}

Hdf5Object open_registration(const Source& source, const PointCollection& points) {
  const InputFile file = open_input(source);
  if (file.kind != FileKind::hdf5) {
    throw InputError(file.name, " is ", file.description,
                     ", but `registration` takes what `register()` `out = FILE.h5` writes");
  }
  Hdf5Object group = Hdf5Object(file).at(source.path);
  if (group.text_attribute("subcommand") != "register") {
    throw InputError(group.name(), " is no result of `register()`; ", contents_text(group));
  }
  if (shard_of(group)) {
    throw InputError(group.name(), " is one shard's part; join the parts with `merge()`");
  }
  if (group.text_attribute(kFingerprintName) != fingerprint_of({points})) {
    throw InputError(
        group.name(), " was registered from other points than those of ", points.name,
        "; give both commands the same input and input options, or drop `registration`");
  }
  return group;
}

Motion motion_from(std::span<const double> row) {
  Pose::from_row(row);  // refuses what is no pose
  if (row.size() == pose_columns(3)) {
    return Motion{{row[0], row[1], row[2], row[3]}, {row[4], row[5], row[6]}}.normalised();
  }
  return Motion::shifting({row[1], row[2], 0}) * Motion::turning({0, 0, row[0]});
}

}  // namespace

void record_points(const std::vector<PointCollection>& sides, ResultWriter& result) {
  result.attribute(kFingerprintName, fingerprint_of(sides));
}

std::vector<Alignment> read_alignments(const Source& source, const PointCollection& points) {
  const Record group = hdf5_record(open_registration(source, points));
  const Record pair_rows = group.at("pairs");
  const Record pose_rows = group.at("pose");
  const Index width = pose_columns(points.dimensions);
  const Index count = pair_rows.size() / 2;
  if (pair_rows.shape != Shape{count, 2} || pose_rows.shape != Shape{count, width}) {
    throw InputError(group.name, " is damaged: it has ", shape_text(pair_rows.shape), " pairs and ",
                     shape_text(pose_rows.shape), " poses; register again");
  }
  const Numbers pairs = pair_rows.read();
  const Numbers poses = pose_rows.read();
  const auto set_at = [&](Index index) {
    if (!(pairs[index] >= 0 && pairs[index] < static_cast<double>(points.sets()))) {
      throw InputError("there is no set ", pairs[index]);
    }
    return static_cast<int>(pairs[index]);
  };
  std::vector<Alignment> alignments(count);
  for (Index row = 0; row < count; ++row) {
    try {
      alignments[row] = {{set_at(2 * row), set_at(2 * row + 1)},
                         motion_from(std::span(poses).subspan(row * width, width))};
    } catch (const InputError& error) {
      throw InputError(group.name, ", ", row_from_zero(row), ": ", error.what(),
                       "; register again");
    }
  }
  return alignments;
}

}  // namespace gpudist
