#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/results/hdf5_result.hpp"
#include "io/results/schema.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {

/// Makes `result` the part that holds `done`, of a job with `items` items.
void mark_part(Hdf5Result& result, Shard shard, Range done, Index items,
               const std::string& fingerprint);

/// Which part `group` is, if it is one.
std::optional<Shard> shard_of(const Hdf5Object& group);

/// What one shard wrote, without its rows. It keeps no file open, as there may be thousands.
struct Part {
  Source source;
  Shard shard;
  Range range;
  Attributes attributes;  ///< those that all parts of a job share
  std::map<std::string, DatasetInfo> datasets;
  Timings timings;
  std::string version;  ///< of gpudist

  /// Throws InputError unless `source` is a part.
  static Part read(const Source& source);

  Hdf5Object open() const;
  /// Reads all values, and refuses the part if they are not those that the shard wrote.
  void verify() const;
  std::string subcommand() const { return text("subcommand"); }
  /// In the whole job.
  Index items() const { return integer("shard_total"); }

  // Each of these refuses a part that lacks the name.
  Index integer(const std::string& attribute) const;
  std::string text(const std::string& attribute) const;
  const DatasetInfo& dataset(const std::string& name) const;

  /// Throws InputError. `fault` continues "it", as in "has no offsets".
  [[noreturn]] void refuse_damaged(const std::string& fault) const;
};

/// All parts of one job, in order; never empty.
using Parts = std::vector<Part>;

/// Takes them in any order. Throws InputError for a missing, repeated, foreign or changed part.
Parts open_parts(const std::vector<Source>& sources);

}  // namespace gpudist::io
