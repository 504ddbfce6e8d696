#pragma once

#include "core/uninitialised.hpp"
#include "io/results/hdf5_result.hpp"
#include "io/results/table_printer.hpp"

namespace gpudist::io {

/// Takes a result as it is computed, for a file, a sink or memory. Attributes, names and datasets
/// are declared before the first block.
class ResultWriter {
 public:
  /// Without a destination or a sink, commit() returns the datasets. Only a part stores what is
  /// named with kPartPrefix. The time spent is added to `seconds`.
  ResultWriter(const std::string& subcommand, const std::optional<Destination>& destination,
               std::function<void(const Block&)> sink, bool is_part, double& seconds);

  void attribute(const std::string& name, const Attribute& value);
  void name_items(std::vector<std::string> names);
  /// The first axis may be kGrowing. Slashes in `name` make groups.
  void create(const std::string& name, ScalarType type, const Shape& shape);
  /// Adds rows to some datasets.
  void write(const Block& block);
  /// Leaves a dataset that was created to the caller, who fills what `place` gives for it.
  void* hand_over(const std::string& name, const std::function<void*(const Array&)>& place);
  /// Creates datasets and writes them whole. `first` is as in a Block.
  void store(const std::vector<Array>& datasets, Index first = 0);

  // At most one of these is set, for what has no schema.
  Hdf5Result* hdf5() { return hdf5_ ? &*hdf5_ : nullptr; }
  CsvWriter* csv() { return csv_ ? &*csv_ : nullptr; }

  /// Publishes the file. The timings get this call, and their total.
  Result commit(const Timings& timings, const Stopwatch& since_start);

 private:
  TablePrinter& printer();

  Result result_;
  std::function<void(const Block&)> sink_;
  bool is_part_;
  bool has_rows_ = false;
  double& seconds_;
  std::optional<Hdf5Result> hdf5_;
  std::optional<CsvWriter> csv_;
  std::optional<TablePrinter> printer_;
  std::map<std::string, std::shared_ptr<Uninitialised<std::uint8_t>>> kept_;
};

}  // namespace gpudist::io
