#pragma once

#include "io/csv/csv_writer.hpp"
#include "io/results/schema.hpp"

namespace gpudist::io {

/// Prints the blocks of a result as its schema says.
class TablePrinter {
 public:
  /// Prints the header. Of the result's datasets, only the names and the shapes count.
  TablePrinter(const Result& result, CsvWriter& csv);

  void print(const Block& block);

 private:
  void print_value(const Array& array, Index at);
  void print_row(const Array& array, Index row);
  void print_cells(const std::vector<Array>& arrays, Index first);
  void print_matches(const std::vector<Array>& arrays, const Array& offsets);
  void print_lists(const std::vector<Array>& arrays, Index first_list);
  Index integer(const std::string& attribute) const;

  const Result& result_;
  CsvWriter& csv_;
  const Schema* schema_;
  std::vector<std::string_view> printed_;  ///< the datasets that have columns
  std::optional<std::size_t> names_at_;    ///< before which of those the names stand
  Index row_ = 0;                          ///< of a condensed matrix
  Index before_ = 0;        ///< the distances before that row, or the listed rows that are printed
  bool has_start_ = false;  ///< whether the first of the offsets has come
};

}  // namespace gpudist::io
