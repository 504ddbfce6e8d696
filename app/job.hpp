#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends.hpp"
#include "gpudist/io/csv/csv_writer.hpp"
#include "gpudist/io/results/hdf5_result.hpp"
#include "gpudist/io/results/timings_log.hpp"

namespace gpudist::app {

/// The options that all computing subcommands share.
struct JobOptions {
  std::string out;
  std::optional<std::string> timings_file;
  BackEndRequest back_end;

  /// Starts the heading "Output", to which the subcommand may add.
  void declare(Subcommand& subcommand);
};

/// One run of a subcommand: its clock, its output and its report.
class Job {
 public:
  /// Refuses outputs that cannot be written, or that would replace an input, before any work.
  Job(std::string subcommand, const JobOptions& options,
      const std::vector<std::optional<io::Source>>& inputs);
  /// For a subcommand that reads --out by a rule of its own.
  Job(std::string subcommand, const JobOptions& options,
      const std::vector<std::optional<io::Source>>& inputs, io::Destination destination);

  Timings& timings() { return timings_; }

  /// Starts the output. `header` is for CSV; afterwards exactly one of hdf5() and csv() is set.
  void open_output(const std::vector<std::string>& header);
  io::Hdf5Result* hdf5() { return hdf5_ ? &*hdf5_ : nullptr; }
  io::CsvWriter* csv() { return csv_ ? &*csv_ : nullptr; }

  /// Publishes the output and the timings, and logs `summary` with where and how long the job ran.
  void finish(const std::string& summary);

 private:
  Stopwatch stopwatch_;
  std::string subcommand_;
  std::vector<io::Source> inputs_;
  io::Destination destination_;
  std::optional<io::TimingsLog> timings_log_;
  Timings timings_;
  std::optional<io::Hdf5Result> hdf5_;
  std::optional<io::CsvWriter> csv_;
};

}  // namespace gpudist::app
