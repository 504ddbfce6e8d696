#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/csv/csv_writer.hpp"
#include "io/parts/parts.hpp"

namespace gpudist::io {

/// How the rows of parts are read.
struct PartReading {
  Index buffer_bytes = 0;  ///< for each dataset; more only if that much is asked for at once
  double& seconds;         ///< the time spent is added to this
};

/// A window that moves over one numeric dataset of a part. What does not suit a call is refused as
/// damage to the part.
class PartRows {
 public:
  /// `group` is the opened part, and its dataset `name` must have `rows` rows.
  PartRows(const Part& part, const Hdf5Object& group, const std::string& name, Index rows,
           PartReading reading);

  /// The values in a row.
  Index columns() const { return columns_; }
  Index row_bytes() const { return columns_ * bytes_of(type_); }

  /// Moves the window to the `rows` rows after it.
  PartRows& next(Index rows);

  std::span<const std::byte> bytes() const;
  std::span<const Index> indices(Index columns) const;
  std::span<const double> doubles(Index columns) const;

  // These add fields to a row of CSV. `row` counts from the start of the window.
  void print(Index row, Index column, CsvWriter& csv) const;
  void print(Index row, CsvWriter& csv) const;

 private:
  template <class T>
  std::span<const T> values() const;
  void require(bool is_sound) const;

  const Part& part_;
  std::string name_;
  DatasetReader reader_;
  PartReading reading_;
  ScalarType type_ = ScalarType::int64;
  Index columns_ = 1;
  std::vector<std::byte> buffer_;
  Range held_;
  Range window_;
};

/// Some consecutive items of a job whose datasets all have a row for each item.
struct PartBlock {
  const Part& part;
  Range items;
  std::map<std::string, PartRows> datasets;

  const PartRows& at(const std::string& name) const;
};

/// Hands over all items of the job, in order.
void for_each_block(const Parts& parts, PartReading reading,
                    const std::function<void(const PartBlock&)>& use);

}  // namespace gpudist::io
