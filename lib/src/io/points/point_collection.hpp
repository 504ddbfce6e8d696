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
};

/// One or more point sets in memory, in which every point is sound.
struct PointCollection {
  std::string name;         ///< for messages
  std::string description;  ///< for the log: the format, columns and units that were taken
  std::string unit;         ///< "nm", "um", "px", ...; empty if the file names none
  int dimensions = 2;
  Spread spread = Spread::isotropic;
  Uninitialised<double> points;
  Uninitialised<double> variances;  ///< sigma squared; empty if no uncertainty is needed
  std::vector<Index> offsets;       ///< sets + 1
  std::vector<std::string> names;   ///< the label of each set, if a column of labels made them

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
void require_room_for_points(const InputPolicy& policy, const std::string& name, Index bytes);

/// Reads at least one pose that suits `moved`.
std::vector<Pose> read_poses(const Source& source, const PointCollection& moved);

}  // namespace gpudist::io
