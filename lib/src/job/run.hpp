#pragma once

#include <mutex>

#include "core/parallel.hpp"
#include "io/files/output_file.hpp"
#include "io/hdf5/hdf5_scope.hpp"
#include "io/parts/fingerprint.hpp"
#include "io/parts/part.hpp"
#include "io/results/result_writer.hpp"
#include "io/results/timings_log.hpp"
#include "runtime/back_end.hpp"

namespace gpudist {

/// Refuses a field whose value is out of range. `range` continues "must be".
void require_field(bool is_sound, const char* field, const char* range);

/// Lets messages offer the fields of the first of these sources' table.
void offer_table_fields(std::optional<Source>& first, std::optional<Source>& second,
                        const std::string& prefix = "");

/// One run of a job: its clock, its back end, its output and its summary.
class Run {
 public:
  using Inputs = std::vector<std::optional<Source>*>;

  /// Refuses outputs that cannot be written, or that would replace an input, before any work, and
  /// gives the inputs the context's limits. `destination` is for a job that reads `out` by a rule
  /// of its own.
  Run(std::string subcommand, Context& context, const Output& output, const Inputs& inputs,
      std::optional<io::Destination> destination = {});

  BackEnd& back_end() { return back_end_; }
  Timings& timings() { return timings_; }
  const std::optional<io::Destination>& destination() const { return destination_; }
  bool writes(io::Destination::Format format) const {
    return destination_ && destination_->format == format;
  }
  bool writes_text() const {
    return destination_ && !writes(io::Destination::Format::hdf5) &&
           !writes(io::Destination::Format::database);
  }
  bool may_overwrite() const { return output_.overwrite; }
  /// The most that a pass over a file should hold at once.
  Index block_bytes() const;

  template <class... Parts>
  void log(LogLevel level, const Parts&... parts) const {
    gpudist::log(context_, level, parts...);
  }
  /// Keeps `text` for the summary, once however often it is said. Any thread may call this.
  void remark(const std::string& text);
  /// Call before text goes to standard output.
  void clear_progress() const;

  /// For a file that the run reads beside its inputs. Refuses an output that names it.
  void add_input(const std::string& file);
  /// For a file that the run writes beside its result. Refuses one that the run reads, or that
  /// another field names.
  void add_output(const std::string& field, const std::string& file);
  /// The same for the field `image`. Empty without a name.
  std::optional<io::OutputFile> open_image(const std::optional<std::string>& name);

  /// Starts the output, unless that has been done.
  io::ResultWriter& result();

  /// Whether the caller wants the result on the GPU that the job runs on.
  bool stays_on_gpu() const {
    return output_.place && back_end_.gpu() != nullptr && !destination_ && !output_.sink;
  }
  /// If so, the device memory for a dataset that was created, which the job then fills.
  template <class T = void>
  T* place(const std::string& dataset) {
    return static_cast<T*>(result().hand_over(dataset, output_.place));
  }

  /// Without `shard`, the one shard that is the whole job.
  Shard shard() const { return output_.shard.value_or(Shard{}); }
  bool is_sharded() const { return output_.shard.has_value(); }
  /// Whether the output is one for merge(): HDF5, with `shard`.
  bool writes_part() const { return is_sharded() && writes(io::Destination::Format::hdf5); }
  /// If so, records that its rows are `done` of the job's `items`, and a fingerprint of `inputs`:
  /// all that the whole job reads.
  template <class... Read>
  void mark_part(Range done, Index items, const Read&... inputs) {
    if (!writes_part()) return;
    io::Fingerprint fingerprint(block_bytes());
    timed(timings_.read, [&] { fingerprint.add(inputs...); });
    io::mark_part(*result().hdf5(), shard(), done, items, fingerprint.text());
  }

  /// Publishes the output and the timings. The result's summary starts with `what`.
  Result finish(const std::string& what);

 private:
  Stopwatch stopwatch_;
  io::hdf5::Quiet quiet_;
  Heartbeat heartbeat_;
  std::string subcommand_;
  const Context& context_;
  const Output& output_;
  Timings timings_;
  BackEnd back_end_;
  std::vector<std::string> input_names_;
  std::vector<Source> guarded_;
  std::optional<io::Destination> destination_;
  std::vector<std::pair<std::string, std::string>> outputs_;  ///< each field and its file
  std::optional<io::TimingsLog> timings_log_;
  std::mutex remarking_;
  std::vector<std::string> remarks_;
  std::optional<io::ResultWriter> result_;
};

}  // namespace gpudist
