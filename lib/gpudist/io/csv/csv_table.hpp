#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpudist/io/csv/csv_layout.hpp"

namespace gpudist::io {

/// A text table in memory. Every row has `columns` cells, and all numbers have one decimal mark.
struct CsvTable {
  std::string name;
  std::shared_ptr<const std::string> text;  ///< what the rows and cells point into
  char delimiter = ',';
  std::vector<std::string> header;  ///< empty if there is none
  Index columns = 0;
  std::vector<CsvRecord> rows;
  std::vector<std::string> units;  ///< the row under the header, if that names units
};

CsvTable read_csv(const InputFile& file);

/// Splits a row into `cells`, whose memory serves from row to row.
void split_row(const CsvTable& table, const CsvRecord& row, CsvCells& cells);

/// A name without its letter case and spacing.
std::string header_key(std::string_view name);

/// The first column of that name, whatever its letter case and spacing.
std::optional<Index> find_column(const CsvTable& table, std::string_view name);

/// Refuses a cell that is no number, naming its line and column.
CsvNumber number_in(const CsvTable& table, const CsvRecord& row, const CsvCells& cells,
                    Index column);

/// pandas names columns 0, 1, 2, ..., and nothing tells that from data. Refuses such a first row if
/// it is long, or unlike the rows below it, and otherwise warns of it.
void refuse_numbered_header(const CsvTable& table);

}  // namespace gpudist::io
