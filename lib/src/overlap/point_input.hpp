#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "io/points/point_collection.hpp"
#include "io/results/hdf5_result.hpp"
#include "gpudist/problems/overlap.hpp"
#include "table_options.hpp"

namespace gpudist {

/// The options that say which point sets to read, and how.
struct PointOptions {
  io::PointSources sources;
  io::PointReading reading;
  TableOptions table, b_table;
  bool pool = false;

  void declare(Subcommand& subcommand);
  /// Without `a` and `b`.
  void declare_collection(Subcommand& subcommand);

  /// One collection, or the two sides a and b, each of one set.
  std::vector<io::PointCollection> read(Formula formula) const;

  /// Stores the options that changed the points as attributes.
  void record(const io::PointCollection& points, io::Hdf5Result& result) const;

 private:
  void declare_reading(Subcommand& subcommand);
};

/// Logs what was taken from each file. Call it once all input has been accepted, so that an error
/// stays the only message.
void announce(const std::vector<io::PointCollection>& sides);

/// About what points take on a back end, which holds them whole: as given, sorted, and their keys.
Index held_bytes(const PointSets& sets);

/// The options that choose the cost.
struct CostOptions {
  std::optional<Formula> formula;
  std::optional<double> width;
  Normalization normalization = Normalization::none;
  Precision precision = Precision::float64;
  bool dense = false;

  void declare(Subcommand& subcommand);

  /// `usual` is the formula if none was asked for.
  OverlapSettings settings(Formula usual) const;
};

/// "gauss, width 2, float64", for the summary.
std::string describe(const OverlapSettings& settings);

/// Stores the settings as attributes.
void record(const OverlapSettings& settings, io::Hdf5Result& result);

}  // namespace gpudist
