#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/back_end.hpp"
#include "io/csv/csv_writer.hpp"
#include "io/parts/fingerprint.hpp"
#include "io/parts/part.hpp"
#include "io/results/hdf5_result.hpp"
#include "io/results/timings_log.hpp"

namespace gpudist {

/// The options that all computing subcommands share.
struct JobOptions {
  std::string out;
  bool overwrite = false;
  std::optional<std::string> timings_file;
  BackEndRequest back_end;
  std::optional<Shard> shard;

  /// Starts the heading "Output", to which the subcommand may add. `shard_items` is what `shard`
  /// divides, such as "queries"; without it, `shard` is refused.
  void declare(Subcommand& subcommand, const std::string& shard_items = "");
  /// That heading alone.
  void declare_output(Subcommand& subcommand);
  /// The most that a pass over a file should hold at once, under `memory_limit`.
  Index block_bytes() const;
};

/// One run of a subcommand: its clock, its output and its report.
class Job {
 public:
  /// Refuses outputs that cannot be written, or that would replace an input, before any work.
  Job(std::string subcommand, const JobOptions& options,
      const std::vector<std::optional<io::Source>>& inputs);
  /// For a subcommand that reads `out` by a rule of its own.
  Job(std::string subcommand, const JobOptions& options,
      const std::vector<std::optional<io::Source>>& inputs, io::Destination destination);

  const io::Destination& destination() const { return destination_; }
  Timings& timings() { return timings_; }

  /// For a file that an input has led to. Refuses an output that would replace it.
  void add_input(const std::string& file);
  /// For a file that the run writes beside its result. Refuses one that the run reads, or that
  /// another option names.
  void add_output(const std::string& option, const std::string& file);
  /// The same for a changed copy of a model, which replaces only such a copy unless `overwrite`.
  void add_copy(const std::string& option, const std::string& file, const io::Source& model);

  /// Starts the output. `header` is for CSV; afterwards exactly one of hdf5() and csv() is set.
  void open_output(const std::vector<std::string>& header);
  io::Hdf5Result* hdf5() { return hdf5_ ? &*hdf5_ : nullptr; }
  io::CsvWriter* csv() { return csv_ ? &*csv_ : nullptr; }

  /// Without `shard`, the one shard that is the whole job.
  Shard shard() const { return shard_.value_or(Shard{}); }
  /// Whether the output is one for `merge`: HDF5, with `shard`.
  bool writes_part() const {
    return shard_ && destination_.format == io::Destination::Format::hdf5;
  }
  /// Call after open_output(). If that is a part, records that its rows are `done` of the job's
  /// `items`, and a fingerprint of `inputs`: all that the whole job reads.
  template <class... Inputs>
  void mark_part(Range done, Index items, const Inputs&... inputs) {
    if (!writes_part()) return;
    io::Fingerprint fingerprint(block_bytes_);
    timed(timings_.read, [&] { fingerprint.add(inputs...); });
    io::mark_part(*hdf5_, shard(), done, items, fingerprint.text());
  }

  /// Publishes the output and the timings, and logs `summary` with where and how long the job ran.
  void finish(const std::string& summary);

 private:
  Stopwatch stopwatch_;
  std::string subcommand_;
  std::vector<io::Source> inputs_;
  std::vector<io::Source> guarded_;  ///< the inputs and the config file
  io::Destination destination_;
  std::vector<std::pair<std::string, std::string>> outputs_;  ///< each option and its file
  std::optional<Shard> shard_;
  Index block_bytes_;
  std::optional<io::TimingsLog> timings_log_;
  Timings timings_;
  std::optional<io::Hdf5Result> hdf5_;
  std::optional<io::CsvWriter> csv_;
};

}  // namespace gpudist
