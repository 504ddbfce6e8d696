#include "io/points/localization_files.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/hdf5/hdf5_members.hpp"
#include "io/hdf5/hdf5_object.hpp"
#include "io/hdf5/hdf5_output.hpp"
#include "io/results/guards.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

constexpr const char* kMaker = "gpudist fuse";

/// The columns of a file.
class Table {
 public:
  explicit Table(const PointCollection& points) : points_(points) {}

  template <class Value>
  void add(const std::string& title, Value value_at) {
    Column& column = columns.emplace_back(Column{title, Uninitialised<double>(points_.count())});
    for (Index row = 0; row < points_.count(); ++row)
      column.values[row] = static_cast<double>(value_at(row));
  }

  void add_axis(const std::string& title, int axis, double factor) {
    add(title, [&](Index row) { return points_.points[row * points_.dimensions + axis] * factor; });
  }

  void add_sigma(const std::string& title, int axis, double factor) {
    add(title, [&](Index row) { return points_.sigma(row, axis) * factor; });
  }

  /// Each set's number, or its label if all of those are whole numbers; then the other columns.
  void add_rest() {
    const auto label = [](const std::string& name) { return parse_number<int>(name); };
    const bool has_labels =
        !points_.names.empty() && std::ranges::all_of(points_.names, [&](const std::string& name) {
          return label(name).has_value();
        });
    Index set = 0;
    add("group", [&](Index row) {
      while (row >= points_.offsets[set + 1]) ++set;
      return has_labels ? *label(points_.names[set]) : set;
    });
    for (const Column& column : points_.columns) {
      if (find(column.name()) == nullptr) columns.push_back(column);
    }
  }

  const Column* find(const std::string& name) const {
    const auto found = std::ranges::find(columns, name, &Column::name);
    return found != columns.end() ? &*found : nullptr;
  }

  void print(CsvWriter& csv) const {
    std::vector<std::string> titles(columns.size());
    std::ranges::transform(columns, titles.begin(), &Column::title);
    csv.header(titles);
    for (Index row = 0; row < points_.count(); ++row) {
      for (const Column& column : columns) {
        const double value = column.values[row];
        is_whole(value, 0x1p53) ? csv.field(static_cast<Index>(value)) : csv.field(value);
      }
      csv.end_row();
    }
  }

  static bool is_whole(double value, double limit) {
    return std::abs(value) < limit && value == std::floor(value);
  }

  std::vector<Column> columns;

 private:
  const PointCollection& points_;
};

/// Picasso's own types for its own columns, and for others one that holds their values.
ScalarType type_of(const Column& column, bool is_length) {
  const auto all = [&](auto holds) { return std::ranges::all_of(column.values, holds); };
  if (!is_length && all([](double value) { return Table::is_whole(value, 0x1p31); })) {
    if (column.name() == "frame" && all([](double value) { return value >= 0; }))
      return ScalarType::uint32;
    if (column.name() == "group" || column.name() == "class") return ScalarType::int32;
  }
  const bool is_single = all(
      [](double value) { return std::abs(value) < 1e38 && static_cast<float>(value) == value; });
  return is_length || is_single ? ScalarType::float32 : ScalarType::float64;
}

/// The first `lengths` columns are those of places and uncertainties.
void write_locs(hdf5::Output& file, const std::vector<Column>& columns, std::size_t lengths) {
  std::vector<ScalarType> types;
  Index row_bytes = 0;
  for (const Column& column : columns)
    row_bytes += bytes_of(types.emplace_back(type_of(column, types.size() < lengths)));
  const Handle compound(H5Tcreate(H5T_COMPOUND, row_bytes));
  const hsize_t rows = columns[0].values.size();
  std::vector<std::uint8_t> bytes(rows * row_bytes);
  Index offset = 0;
  for (std::size_t i = 0; i < columns.size(); offset += bytes_of(types[i++])) {
    const Handle type = hdf5::memory_type(types[i]);
    file.check(H5Tinsert(compound.id(), columns[i].name().c_str(), offset, type.id()));
    Uninitialised<double> values = columns[i].values;
    file.check(H5Tconvert(H5T_NATIVE_DOUBLE, type.id(), rows, values.data(), nullptr, H5P_DEFAULT));
    const Index size = bytes_of(types[i]);
    for (hsize_t row = 0; row < rows; ++row)
      std::memcpy(&bytes[row * row_bytes + offset],
                  reinterpret_cast<const std::uint8_t*>(values.data()) + row * size, size);
  }
  file.require_room(std::ssize(bytes));
  const Handle space(H5Screate_simple(1, &rows, nullptr));
  const Handle dataset(
      file.check(H5Dcreate2(file.root(), "locs", compound.id(), space.id(), H5P_DEFAULT,
                            hdf5::without_timestamps(H5P_DATASET_CREATE).id(), H5P_DEFAULT)));
  file.check(H5Dwrite(dataset.id(), compound.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  file.attribute(dataset.id(), "generated_by", kMaker);
}

void refuse_foreign_files(const Destination& destination) {
  if (destination.overwrite) return;
  const std::string remedy = "choose another name, or replace the file with `overwrite`";
  const auto refuse = [&](const std::string& name) {
    throw InputError("cannot write ", name, ": it is no earlier result of `layout = picasso`; ",
                     remedy);
  };
  if (const Handle file = hdf5::open_target(destination.target, remedy)) {
    const bool has_only_locs = hdf5::member_names(file.id()) == std::set<std::string>{"locs"};
    if (!has_only_locs || H5Aexists(hdf5::own_member(file.id(), "locs").id(), "generated_by") <= 0)
      refuse(destination.target.file);
  }
  const std::string first_line = concat("Generated by: ", kMaker, "\n");
  const std::optional<InputFile> notes = open_stored(picasso_notes(destination.target.file));
  if (notes && notes->bytes(0, std::ssize(first_line)) != first_line) refuse(notes->name);
}

void write_picasso(const Destination& destination, const PointCollection& points) {
  // Picasso counts x and y in a camera's pixels, so points that never were get a round size.
  const double pixel = points.pixel_size.value_or(100);
  const double nanometres = nanometres_in(points.unit, points.pixel_size).value();
  Table table(points);
  for (int axis = 0; axis < points.dimensions; ++axis) {
    const double factor = axis < 2 ? nanometres / pixel : nanometres;
    table.add_axis({"xyz"[axis]}, axis, factor);
    table.add_sigma(concat("lp", "xyz"[axis]), axis, factor);
  }
  const std::size_t lengths = table.columns.size();
  table.add_rest();
  if (table.find("frame") == nullptr) table.add("frame", [](Index /*row*/) { return 0; });
  const auto beyond = [&](const char* name) {
    double most = 0;
    for (const double value : table.find(name)->values) most = std::max(most, value);
    return static_cast<Index>(std::min(most, 1e15) * (1 + 1e-6)) + 1;
  };
  OutputFile notes(picasso_notes(destination.target.file));
  notes.write(concat("Generated by: ", kMaker, "\nWidth: ", beyond("x"), "\nHeight: ", beyond("y"),
                     "\nFrames: ", beyond("frame"), "\nPixelsize: ", shortest_text(pixel), "\n"));
  hdf5::Output file(destination.target.file, hdf5::Output::Start::empty);
  write_locs(file, table.columns, lengths);
  refuse_foreign_files(destination);  // again, because another run may have made them
  file.commit();
  notes.commit();
}

}  // namespace

void write_point_table(CsvWriter& csv, const PointCollection& points) {
  const std::string unit = points.unit.empty() ? "" : concat(" [", points.unit, "]");
  Table table(points);
  for (int axis = 0; axis < points.dimensions; ++axis)
    table.add_axis(concat("xyz"[axis], unit), axis, 1);
  for (int axis = 0; axis < points.dimensions; ++axis)
    table.add_sigma(concat("sigma_", "xyz"[axis], unit), axis, 1);
  table.add("row", [&](Index row) { return points.rows[row]; });
  table.add_rest();
  table.print(csv);
}

void write_thunderstorm(CsvWriter& csv, const PointCollection& points) {
  const double nanometres = nanometres_in(points.unit, points.pixel_size).value();
  Table table(points);
  for (int axis = 0; axis < points.dimensions; ++axis)
    table.add_axis(concat("xyz"[axis], " [nm]"), axis, nanometres);
  table.add("uncertainty_xy [nm]", [&](Index row) {
    return nanometres *
           std::sqrt((std::pow(points.sigma(row, 0), 2) + std::pow(points.sigma(row, 1), 2)) / 2);
  });
  if (points.dimensions == 3) table.add_sigma("uncertainty_z [nm]", 2, nanometres);
  table.add_rest();
  table.print(csv);
}

LocalizationWriter picasso_writer(const Destination& destination) {
  refuse_foreign_files(destination);
  return std::bind_front(write_picasso, destination);
}

}  // namespace gpudist::io
