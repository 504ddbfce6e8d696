#pragma once

// The one description of each result: what its datasets mean, and how they read as a table. The
// CSV of a job, of a merge and of a stored result all come from it, and compare() consults it.

#include "gpudist/result.hpp"

namespace gpudist::io {

/// Starts the name of every attribute and dataset that a part has and a whole result has not.
inline constexpr std::string_view kPartPrefix = "shard_";

struct Field {
  /// An index stays exact if another program stores it as a float, and a name may look like a
  /// number.
  enum Kind { kNumber, kIndex, kName };

  std::string_view dataset;  ///< empty for a column that none holds
  std::string_view titles;   ///< of its columns in CSV, with commas between; empty if it has none
  Kind kind = kNumber;
  std::string_view titles_in_3d;
  std::string_view count;  ///< if set, an attribute that must be above 1 for it to be in CSV
};

struct Schema {
  /// What a line of CSV is.
  enum Lines {
    kRows,
    kMatchedRows,  ///< those whose first field is not -1, unless `shard_all` is set
    kCells,        ///< of a matrix or, if `condensed` is set, of pdist's vector
    kUpperCells,   ///< those on and above the diagonal
    kLists,   ///< the rows between two `offsets`, after the number of their list and their place in
              ///< it
    kMatches  ///< the rows between two `offsets`, after the names of their pair
  };

  std::string_view subcommand;
  Lines lines;
  std::string_view places;  ///< the titles of the columns that count the rows, or the cells
  std::vector<Field> fields;
};

bool has_schema(std::string_view subcommand);
/// The first of the subcommand's schemas that these datasets fit; null if none does.
const Schema* schema_of(std::string_view subcommand, const Block& datasets);

Field::Kind kind_of_dataset(std::string_view name);
/// `key` is a title's header_key().
Field::Kind kind_of_column(const std::string& key);

inline constexpr std::string_view kPose2d = "angle,tx,ty";
inline constexpr std::string_view kPose3d = "qw,qx,qy,qz,tx,ty,tz";

/// The titles of lasso's report.
std::vector<std::string> report_titles();

}  // namespace gpudist::io
