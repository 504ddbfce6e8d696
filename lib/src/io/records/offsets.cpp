#include "io/records/record.hpp"

#include <cmath>

namespace gpudist::io {

std::vector<Index> read_offsets(const Record& list, Index rows, std::string_view noun,
                                bool are_totals) {
  const std::string rule =
      concat(are_totals ? "; it needs one running total for each set, rising"
                        : "; offsets are sets + 1 row numbers that rise from 0",
             " to the number of ", noun, "s, ", rows);
  const Numbers values = list.read();
  if (values.empty() || !list.is_vector()) {
    throw InputError(list.name, " has the shape ", shape_text(list.shape), rule);
  }
  std::vector<Index> offsets(are_totals ? 1 : 0, 0);
  for (Index row = 0; row < std::ssize(values); ++row) {
    const double value = values[row];
    const Index previous = offsets.empty() ? 0 : offsets.back();
    const auto least = static_cast<double>(row + 1 == std::ssize(values) ? rows : previous);
    const auto most = static_cast<double>(offsets.empty() ? 0 : rows);
    if (!(value >= least && value <= most) || value != std::trunc(value)) {
      throw InputError(list.name, ", ", list.row_text(row), " is ", shortest_text(value), rule);
    }
    offsets.push_back(static_cast<Index>(value));
  }
  return offsets;
}

}  // namespace gpudist::io
