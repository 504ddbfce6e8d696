#include <numbers>
#include <span>

#include "io/points/stored_points.hpp"
#include "io/results/schema.hpp"

namespace gpudist::io {
namespace {

/// Poses as a row-major array, with the record that numbers its rows.
struct PoseRows {
  Numbers values;
  Record numbering;
};

std::string layout_text(const PointCollection& moved) {
  return std::string(moved.dimensions == 2 ? kPose2d : kPose3d);
}

/// What brings a column's values to radians. A shift must be in the points' unit already.
double factor_of(const Record& column, const std::string& name, const PointCollection& moved) {
  const std::string unit = unit_symbol(column.unit);
  if (name == "angle") {
    if (unit.starts_with("deg") || unit == "\u00b0") return std::numbers::pi / 180;
    if (unit.empty() || unit.starts_with("rad")) return 1;
    throw InputError(column.name, " has angles in '", column.unit, "'; give them in rad or deg");
  }
  if (!name.starts_with('t') || unit.empty() || moved.unit.empty() || unit == moved.unit) return 1;
  throw InputError(column.name, " has '", column.title, "' in ", unit, ", but the points are in ",
                   moved.unit, "; convert the shifts");
}

PoseRows by_name(const Record& table, const PointCollection& moved) {
  const std::vector<std::string> names = split(layout_text(moved), ',');
  PoseRows rows;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::optional<Record> column = table.find(names[index]);
    if (!column) {
      throw InputError(table.name, " has no '", names[index], "'; ", table.contents_or_shape(),
                       "; poses in ", moved.dimensions, "D are the columns ", layout_text(moved),
                       ", or a dataset 'pose' of them");
    }
    const Numbers values = column->read();
    if (index == 0) rows = {Numbers(values.size() * names.size()), *column};
    if (values.size() * names.size() != rows.values.size()) {
      throw InputError(column->name, " and ", rows.numbering.name, " have unequal lengths");
    }
    const double factor = factor_of(*column, names[index], moved);
    for (std::size_t row = 0; row < values.size(); ++row) {
      rows.values[row * names.size() + index] = factor * values[row];
    }
  }
  return rows;
}

PoseRows by_position(const Record& array, const PointCollection& moved) {
  const Index width = pose_columns(moved.dimensions);
  const bool is_matrix = array.shape.size() == 2 && array.shape[1] == width;
  if (!is_matrix && array.shape != Shape{width}) {
    throw InputError(array.name, " has the shape ", shape_text(array.shape), ", but a pose in ",
                     moved.dimensions, "D is a row of ", width, ": ", layout_text(moved));
  }
  return {array.read(), array};
}

PoseRows find_rows(const Record& record, const PointCollection& moved) {
  for (const char* name : {"pose", "poses"}) {
    // In a table, a column of that name only counts the rows.
    const std::optional<Record> array = record.find(name);
    if (array && !record.find("tx")) return by_position(*array, moved);
  }
  return record.member ? by_name(record, moved) : by_position(record, moved);
}

}  // namespace

std::vector<Pose> read_poses(const Source& source, const PointCollection& moved) {
  const PoseRows rows = find_rows(open_record(source), moved);
  const std::string& name = rows.numbering.name;
  if (rows.values.empty()) throw InputError(name, " holds no poses; add one, or drop `poses`");
  const Index width = pose_columns(moved.dimensions);
  std::vector<Pose> poses;
  for (Index row = 0; row < std::ssize(rows.values) / width; ++row) {
    try {
      poses.push_back(Pose::from_row(std::span(rows.values).subspan(row * width, width)));
    } catch (const InputError& error) {
      throw InputError(name, ", ", rows.numbering.row_text(row), ": ", error.what());
    }
  }
  return poses;
}

}  // namespace gpudist::io
