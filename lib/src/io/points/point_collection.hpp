#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"
#include "gpudist/source.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist::io {

/// The options `in`, `a` and `b`.
struct PointSources {
  std::optional<Source> in, a, b;
};

/// How to read points. Sigmas are standard deviations, in the unit that the points end up in.
struct PointReading {
  std::optional<double> sigma;    ///< replaces the file's uncertainties
  std::optional<double> sigma_z;  ///< replaces the axial ones
  std::optional<double> min_sigma, max_sigma;
  std::optional<double> pixel_size;  ///< in nm
  std::optional<std::string> group_by;
  bool ignore_z = false;
  bool needs_uncertainty = true;
};

/// One or more point sets in memory, in which every point is sound.
struct PointCollection {
  std::string name;         ///< for messages
  std::string description;  ///< for the log: the format, columns and units that were taken
  std::string unit;         ///< "nm", "um", "px", ...; empty if the file names none
  int dimensions = 2;
  Spread spread = Spread::isotropic;
  std::vector<double> points;
  std::vector<double> variances;   ///< sigma squared; empty if no uncertainty is needed
  std::vector<Index> offsets;      ///< sets + 1
  std::vector<std::string> names;  ///< the label of each set, if a column of labels made them

  Index count() const { return offsets.back(); }
  Index sets() const { return std::ssize(offsets) - 1; }
  PointSets view() const {
    return {dimensions, count(), points.data(), variances.empty() ? nullptr : variances.data(),
            spread,     offsets};
  }
};

/// Returns one collection, or the two sides a and b with equal dimensions and units.
std::vector<PointCollection> read_points(const PointSources& sources, const PointReading& reading);

/// The same for a file that is open, or a path in it, as given to `in`.
std::vector<PointCollection> read_points(const InputFile& file, const std::string& path,
                                         const PointReading& reading);

/// Points are held whole, so this refuses those that take more `bytes` than the user allows.
void require_room_for_points(const std::string& name, Index bytes);

/// The names of a pose's columns, with commas between them.
inline std::string pose_header(int dimensions) {
  return dimensions == 2 ? "angle,tx,ty" : "qw,qx,qy,qz,tx,ty,tz";
}

/// Reads at least one pose that suits `moved`.
std::vector<Pose> read_poses(const Source& source, const PointCollection& moved);

}  // namespace gpudist::io
