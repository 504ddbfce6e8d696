#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "io/parts/part.hpp"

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

  Index row_bytes() const { return columns_ * bytes_of(type_); }

  /// Moves the window to the `rows` rows after it.
  PartRows& next(Index rows);

  Array window() const;
  std::span<const Index> indices(Index columns) const;
  std::span<const double> doubles(Index columns) const;

 private:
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

/// Hands over all items of a job whose datasets have a row for each, in order.
void for_each_block(const Parts& parts, PartReading reading,
                    const std::function<void(const Part&, const Block&)>& use);

}  // namespace gpudist::io
