#pragma once

// What the readers of the several point formats share.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/points/point_collection.hpp"
#include "io/records/record.hpp"

namespace gpudist::io {

/// A column of an array that others may share, with what is still to be done to its values.
struct PointColumn {
  std::shared_ptr<const Numbers> array = std::make_shared<Numbers>();
  Index count = 0;
  Index first = 0;
  Index stride = 1;
  std::string unit;  ///< as unit_symbol() spells it
  double factor = 1;

  static PointColumn of(Numbers values, std::string unit) {
    const Index count = std::ssize(values);
    return {std::make_shared<Numbers>(std::move(values)), count, 0, 1, std::move(unit)};
  }
  static PointColumn constant(double value, Index count, std::string unit) {
    return {std::make_shared<Numbers>(1, value), count, 0, 0, std::move(unit)};
  }
  double operator[](Index row) const { return (*array)[first + row * stride] * factor; }
};

struct PixelSize {
  std::optional<double> nanometres;
  std::string origin;  ///< where it comes from, or why it is not known
};

/// Points as their file holds them: in its order and units, and not yet checked.
struct StoredPoints {
  std::string name;
  std::vector<std::string> notes;  ///< what was taken, for the log
  std::vector<PointColumn> axes;   ///< none for an empty array, which has no dimensions
  /// None, one for each axis, or a covariance matrix's entries.
  std::vector<PointColumn> uncertainties;
  bool is_squared = false;  ///< variances, not sigmas
  std::vector<Index> offsets;
  std::vector<std::string> names;
  std::vector<Index> order;  ///< the rows, set by set; empty if they are stored that way
  std::vector<Column> columns;
  PixelSize pixel_size;
  std::function<std::string(Index row)> place;  ///< "a.csv, line 7"

  Index count() const { return axes.empty() ? 0 : axes[0].count; }
  bool has_covariances() const { return uncertainties.size() > axes.size(); }
};

/// What a point in 2D takes while it is read.
inline constexpr Index kLeastBytesPerPoint = 64;

/// Whether the file's own uncertainties matter.
inline bool reads_uncertainty(const PointReading& reading) {
  return !reading.sigma && (reading.needs_uncertainty || reading.max_sigma);
}

// point_tables.cpp: named columns. Empty if the record has no column of x coordinates.
std::optional<StoredPoints> table_points(const Record& table, const PointReading& reading);

// point_arrays.cpp: `points` with its uncertainties, or a bare array; MATLAB's particles.
StoredPoints array_points(const Record& record, const PointReading& reading);
StoredPoints particle_points(const Record& particles, const PointReading& reading);

// other_columns.cpp: the members of a table that have a number for each point, but for those of
// the points' places, uncertainties and sets.
std::vector<Column> other_columns(const Record& table, Index count, const PointReading& reading);

// point_groups.cpp: sets `offsets`, `names` and `order`.
void split_by_labels(const Record& labels, StoredPoints& points);

// point_units.cpp
/// "nm", "um", "px" and so on for any spelling of those; other text in lower case.
std::string unit_symbol(const std::string& text);
/// Refuses a standard deviation whose unit is a square, as that of a variance is.
void refuse_squared_unit(const Record& sigma);
/// From the YAML file that Picasso writes beside `file`.
PixelSize picasso_pixel_size(const std::string& file);
/// Brings all columns of all sides to nm, unless those with a known unit already agree.
void unify_units(std::vector<StoredPoints>& sides, const PointReading& reading);

// point_collection.cpp: applies the options, checks each point and gathers the sets.
PointCollection settle(StoredPoints stored, const PointReading& reading);

}  // namespace gpudist::io
