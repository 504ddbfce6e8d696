#pragma once

#include "core/uninitialised.hpp"
#include "gpudist/gpudist.hpp"
#include "io/files/input_file.hpp"

namespace gpudist::io {

struct PointSources {
  std::optional<Source> in, a, b;
};

struct PointReading : PointOptions {
  bool needs_uncertainty = true;
  InputPolicy policy;
  bool carries_columns = false;  ///< whether to fill `rows` and `columns`
  bool writes_lengths = false;   ///< in other units, which is a use for `pixel_size`
  bool shows_lengths = false;    ///< in nm too, which is a use for it if the points are in pixels
};

/// A number for each point.
struct Column {
  std::string title;  ///< with any unit, as "sigma [nm]"
  Uninitialised<double> values;

  std::string name() const {
    return std::string(trimmed(std::string_view(title).substr(0, title.find_first_of("[(", 1))));
  }
};

/// One or more point sets in memory, in which every point is sound.
struct PointCollection {
  std::string name;         ///< for messages
  std::string description;  ///< for the log: the format, columns and units that were taken
  std::string unit;         ///< "nm", "um", "px", ...; empty if the file names none
  int dimensions = 2;
  Spread spread = Spread::isotropic;
  Uninitialised<double> points;
  Uninitialised<double> variances;   ///< sigma squared; empty if no uncertainty is needed
  std::vector<Index> offsets;        ///< sets + 1
  std::vector<std::string> names;    ///< the label of each set, if a column of labels made them
  std::optional<double> pixel_size;  ///< in nm
  std::vector<Index> rows;           ///< of each point in the input
  std::vector<Column> columns;       ///< the input's other ones

  Index count() const { return offsets.back(); }
  Index sets() const { return std::ssize(offsets) - 1; }
  PointSets view() const {
    return {dimensions, count(), points.data(), variances.empty() ? nullptr : variances.data(),
            spread,     offsets};
  }
  /// Along one axis.
  double sigma(Index row, int axis) const;
  /// Some of the points, in new sets without names.
  PointCollection subset(std::span<const Index> chosen, std::vector<Index> new_offsets) const;
};

/// Returns one collection, or the two sides a and b with equal dimensions and units.
std::vector<PointCollection> read_points(const PointSources& sources, const PointReading& reading);

/// The same for a file that is open, or a path in it, as given to `in`.
std::vector<PointCollection> read_points(const InputFile& file, const std::string& path,
                                         const PointReading& reading);

/// Points are held whole, so this refuses those that take more `bytes` than the user allows.
void require_room_for_points(const InputPolicy& policy, const std::string& name, Index bytes);

/// The nanometres in `unit`, if that is a length or a pixel of a known size.
std::optional<double> nanometres_in(const std::string& unit, std::optional<double> pixel_size);

/// The file that Picasso keeps beside this one.
std::string picasso_notes(const std::string& file);

/// Reads at least one pose that suits `moved`.
std::vector<Pose> read_poses(const Source& source, const PointCollection& moved);

}  // namespace gpudist::io
