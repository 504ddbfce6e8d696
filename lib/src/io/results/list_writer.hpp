#pragma once

#include "io/results/result_writer.hpp"

namespace gpudist::io {

/// Writes a list of neighbours of any length for each query, as `offsets`, `index` and `distance`.
class ListWriter {
 public:
  /// Creates the datasets. `type` is that of the distances.
  ListWriter(ResultWriter& result, Range queries, ScalarType type);

  void add(Index index, double distance);
  void end_list();

 private:
  void flush();

  ResultWriter& result_;
  Range left_;  ///< the queries that are not written yet
  ScalarType type_;
  Index written_ = 0;
  std::vector<Index> ends_, indices_;
  std::vector<double> distances_;
};

}  // namespace gpudist::io
