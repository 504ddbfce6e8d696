#include <utility>

#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

StoredPoints recognise(const Record& record, const PointReading& reading) {
  if (record.elements || record.title == "subParticles" || record.find("coords")) {
    return particle_points(record, reading);
  }
  if (std::optional<StoredPoints> points = record.numbers || record.find("points")
                                               ? array_points(record, reading)
                                               : table_points(record, reading)) {
    if (reading.carries_columns) points->columns = other_columns(record, points->count(), reading);
    return std::move(*points);
  }
  for (const char* name : {"locs", "particles", "subParticles", "saveloc", "loc"}) {
    if (const std::optional<Record> inner = record.find(name)) return recognise(*inner, reading);
  }
  throw InputError(record.name, " holds no points that gpudist knows (an array 'points', columns ",
                   "x and y, Picasso's 'locs', SMAP's 'saveloc' or MATLAB's 'particles'); ",
                   record.contents_or_shape());
}

void drop_z(StoredPoints& points) {
  if (points.axes.size() != 3) return;
  std::vector<PointColumn>& given = points.uncertainties;
  if (points.has_covariances()) {
    given = {given[0], given[1], given[3], given[4]};
  } else if (!given.empty()) {
    given.pop_back();
  }
  points.axes.pop_back();
}

StoredPoints load(const Record& record, const std::string& file, const PointReading& reading) {
  StoredPoints points = recognise(record, reading);
  if (reading.ignore_z) drop_z(points);
  if (reading.pixel_size) {
    points.pixel_size = {reading.pixel_size, "`pixel_size`"};
  } else if (!points.pixel_size.nanometres && !points.axes.empty() && points.axes[0].unit == "px") {
    points.pixel_size = picasso_pixel_size(file);
  }
  return points;
}

Record open_points(const Source& source) {
  const InputFile file = open_input(source);
  if (file.kind != FileKind::text) source.table.refuse_for(file.name);
  return open_record(file, source.path);
}

/// A side of a pair, whose group may leave it to its file to name the unit.
Record side_of(const Record& pair, const std::string& side) {
  Record record = pair.at(side);
  if (record.unit.empty()) record.unit = pair.unit;
  return record;
}

/// A table may have columns a and b that mean something else.
bool has_side(const Record& record, const std::string& side) {
  return !record.find("x") && !record.find("points") && record.find(side);
}

/// An empty array has no dimensions of its own.
void match_dimensions(std::vector<StoredPoints>& sides) {
  StoredPoints& a = sides.front();
  StoredPoints& b = sides.back();
  if (a.axes.empty()) a.axes.resize(b.axes.empty() ? 2 : b.axes.size());
  if (b.axes.empty()) b.axes.resize(a.axes.size());
  if (a.axes.size() == b.axes.size()) return;
  throw InputError(a.name, " is in ", a.axes.size(), "D and ", b.name, " is in ", b.axes.size(),
                   "D; add `ignore_z` to compare them in 2D");
}

std::vector<PointCollection> settle_all(std::vector<StoredPoints> sides,
                                        const PointReading& reading) {
  match_dimensions(sides);
  unify_units(sides, reading);
  std::vector<PointCollection> collections;
  collections.reserve(sides.size());
  for (StoredPoints& side : sides) collections.push_back(settle(std::move(side), reading));
  return collections;
}

std::vector<PointCollection> read_whole(const Record& record, const std::string& file,
                                        const PointReading& reading) {
  std::vector<StoredPoints> sides;
  if (has_side(record, "a") && has_side(record, "b")) {
    for (const char* side : {"a", "b"}) sides.push_back(load(side_of(record, side), file, reading));
  } else {
    sides.push_back(load(record, file, reading));
  }
  return settle_all(std::move(sides), reading);
}

StoredPoints load_side(const std::string& side, const std::optional<Source>& own,
                       const std::optional<Source>& in, const PointReading& reading) {
  const std::optional<Source>& source = own ? own : in;
  if (!source) throw InputError("no input for --", side, "; give `in` FILE, or `a` and `b`");
  const Record record = open_points(*source);
  return load(has_side(record, side) ? side_of(record, side) : record, source->file, reading);
}

}  // namespace

std::vector<PointCollection> read_points(const PointSources& sources, const PointReading& reading) {
  const auto& [in, a, b] = sources;
  if (in && !a && !b) return read_whole(open_points(*in), in->file, reading);
  if (in && a && b) throw InputError("`a` and `b` leave nothing to take from `in`; drop one");
  refuse_shared_pipe(a.value_or(in.value_or(Source{})), b.value_or(in.value_or(Source{})));
  std::vector<StoredPoints> sides;
  sides.push_back(load_side("a", a, in, reading));
  sides.push_back(load_side("b", b, in, reading));
  return settle_all(std::move(sides), reading);
}

std::vector<PointCollection> read_points(const InputFile& file, const std::string& path,
                                         const PointReading& reading) {
  return read_whole(open_record(file, path), file.name, reading);
}

}  // namespace gpudist::io
