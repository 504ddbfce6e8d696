#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "io/points/stored_points.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {
namespace {

/// Some columns of a row-major array that is `width` wide.
std::vector<PointColumn> pick(const std::shared_ptr<const Numbers>& values, Index width,
                              const std::vector<Index>& chosen, const std::string& unit) {
  std::vector<PointColumn> columns(chosen.size());
  std::ranges::transform(chosen, columns.begin(), [&](Index first) {
    return PointColumn{values, std::ssize(*values) / width, first, width, unit_symbol(unit)};
  });
  return columns;
}

std::shared_ptr<const Numbers> shared(const Record& array) {
  return std::make_shared<Numbers>(array.read());
}

std::vector<PointColumn> all_columns(const Record& array, Index width, const std::string& unit) {
  std::vector<Index> chosen(width);
  std::iota(chosen.begin(), chosen.end(), 0);
  return pick(shared(array), width, chosen, unit);
}

StoredPoints coordinates(const Record& array, const std::string& unit, const InputPolicy& policy) {
  StoredPoints points{.name = array.name};
  const Shape& shape = array.shape;
  if (shape.size() == 2 && (shape[1] == 2 || shape[1] == 3)) {
    require_room_for_points(policy, array.name, shape[0] * kLeastBytesPerPoint);
    points.axes = all_columns(array, shape[1], array.unit.empty() ? unit : array.unit);
  } else if (!array.numbers || array.size() > 0) {
    const bool seems_turned = shape.size() == 2 && (shape[0] == 2 || shape[0] == 3);
    throw InputError(array.name,
                     " does not hold points of N x 2 or N x 3: ", array.contents_or_shape(), "; ",
                     seems_turned ? "save it with one point in each row"
                                  : "save the coordinates alone, or as columns named x, y and z");
  }
  points.offsets = {0, points.count()};
  return points;
}

std::vector<PointColumn> uncertainty_columns(const Record& array, Index count, Index dimensions) {
  const Shape& shape = array.shape;
  if (count == 0 && array.size() == 0) return std::vector<PointColumn>(dimensions);
  if (array.title == "covariance") {
    if (shape == Shape{count, dimensions, dimensions}) {
      return all_columns(array, dimensions * dimensions, array.unit);
    }
    throw InputError(array.name, " has the shape ", shape_text(shape), ", but ",
                     counted(count, "point"), " in ", dimensions, "D need ",
                     shape_text({count, dimensions, dimensions}));
  }
  if (shape == Shape{count, dimensions}) return all_columns(array, dimensions, array.unit);
  if (shape == Shape{count, 2}) return pick(shared(array), 2, {0, 0, 1}, array.unit);
  if (shape.empty()) {
    return {static_cast<std::size_t>(dimensions),
            PointColumn::constant(array.read()[0], count, unit_symbol(array.unit))};
  }
  if (array.is_vector() && array.size() == count) {
    return pick(shared(array), 1, std::vector<Index>(dimensions, 0), array.unit);
  }
  throw InputError(array.name, " has the shape ", shape_text(shape), ", but there are ",
                   counted(count, "point"), "; give one value for each point, or for each axis of ",
                   dimensions == 3 ? "each, or a lateral and an axial one for each" : "each");
}

Record find_uncertainty(const Record& record) {
  std::vector<Record> found;
  for (const char* name : {"sigma", "scale", "covariance"}) {
    if (std::optional<Record> array = record.find(name)) found.push_back(std::move(*array));
  }
  if (found.size() == 1) return found[0];
  if (found.size() > 1) {
    throw InputError(record.name, " has both ", found[0].title, " and ", found[1].title,
                     "; keep one of them");
  }
  throw InputError(record.name, " has no uncertainties; give `sigma`, or add sigma (standard ",
                   "deviations), scale (variances) or covariance");
}

StoredPoints one_set(const Record& record, const PointReading& reading, bool sigma_is_squared) {
  const Record array = record.find("points").value_or(record);
  StoredPoints points = coordinates(array, record.unit, reading.policy);
  points.name = record.name;
  points.notes = {array.title.empty() ? "an array of points" : "'" + array.title + "'"};
  points.place = [name = record.name, row_text = array.row_text](Index row) {
    return concat(name, ", ", row_text(row));
  };
  const bool is_bare_and_empty = points.count() == 0 && !record.member;
  if (!reads_uncertainty(reading) || is_bare_and_empty) return points;
  const Record given = find_uncertainty(record);
  points.uncertainties = uncertainty_columns(given, points.count(), std::ssize(points.axes));
  points.is_squared = sigma_is_squared || given.title != "sigma";
  if (!points.is_squared) refuse_squared_unit(given);
  const char* meaning = points.is_squared ? "variances" : "standard deviations";
  points.notes.push_back(points.has_covariances() ? "full covariances"
                                                  : concat(meaning, " from '", given.title, "'"));
  return points;
}

/// The table of smlm_datafusion3d, of which MATLAB's columns 1 to 3, 5 and 10 matter.
StoredPoints coords_set(const Record& coords, const PointReading& reading) {
  constexpr Index kColumns = 10;
  if (coords.size() == 0) return {};
  if (coords.shape.size() != 2 || coords.shape[1] < kColumns) {
    throw InputError(coords.name, " has the shape ", shape_text(coords.shape), ", but it needs ",
                     "x, y, z in columns 1 to 3 and the uncertainties in columns 5 and 10");
  }
  const auto values = shared(coords);
  StoredPoints points{.notes = {"columns 1 to 3 of 'coords'"},
                      .axes = pick(values, coords.shape[1], {0, 1, 2}, "")};
  if (reads_uncertainty(reading)) {
    points.uncertainties = pick(values, coords.shape[1], {4, 4, kColumns - 1}, "");
    points.notes.emplace_back("standard deviations from columns 5 (lateral) and 10 (axial)");
  }
  return points;
}

void append(const std::vector<PointColumn>& more, std::vector<Numbers>& columns) {
  columns.resize(more.size());
  for (std::size_t index = 0; index < more.size(); ++index) {
    for (Index row = 0; row < more[index].count; ++row) columns[index].push_back(more[index][row]);
  }
}

}  // namespace

StoredPoints array_points(const Record& record, const PointReading& reading) {
  StoredPoints points = one_set(record, reading, false);
  if (reading.group_by) {
    split_by_labels(record.at(*reading.group_by), points);
  } else if (const std::optional<Record> offsets = record.find("offsets")) {
    points.offsets = read_offsets(*offsets, points.count(), "point");
  } else if (const std::optional<Record> group = record.find("group"); group && group->numbers) {
    split_by_labels(*group, points);
  }
  if (const std::optional<Record> size = record.find("pixel_size");
      size && size->numbers && size->size() == 1) {
    if (const double nanometres = size->read()[0]; nanometres > 0 && std::isfinite(nanometres))
      points.pixel_size = {nanometres, size->name};
  }
  return points;
}

StoredPoints particle_points(const Record& particles, const PointReading& reading) {
  if (reading.group_by) throw InputError(particles.name, " has its own sets; drop `group_by`");
  StoredPoints all{.name = particles.name, .offsets = {0}};
  std::vector<std::string> names;
  std::vector<Numbers> axes;
  std::vector<Numbers> uncertainties;
  for (const Record& particle :
       particles.elements ? particles.elements() : std::vector{particles}) {
    const std::optional<Record> coords = particle.find("coords");
    const StoredPoints set = coords && !particle.find("points")
                                 ? coords_set(*coords, reading)
                                 : one_set(particle, reading, particles.title == "subParticles");
    if (set.count() > 0) {
      if (!axes.empty() && (set.notes != all.notes || set.axes.size() != axes.size())) {
        throw InputError(particle.name, " differs from the particles before it in its fields or ",
                         "dimensions; save all particles in one way");
      }
      all.notes = set.notes;
      all.is_squared = set.is_squared;
      append(set.axes, axes);
      append(set.uncertainties, uncertainties);
    }
    names.push_back(particle.name);
    all.offsets.push_back(all.offsets.back() + set.count());
  }
  for (Numbers& axis : axes) all.axes.push_back(PointColumn::of(std::move(axis), ""));
  for (Numbers& each : uncertainties)
    all.uncertainties.push_back(PointColumn::of(std::move(each), ""));
  all.place = [names, offsets = all.offsets](Index row) {
    const Index set = std::ranges::upper_bound(offsets, row) - offsets.begin() - 1;
    return concat(names[set], ", ", row_from_one(row - offsets[set]));
  };
  return all;
}

}  // namespace gpudist::io
