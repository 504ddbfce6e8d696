#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_syntax.hpp"

namespace gpudist::io {

/// A text result, read strictly: every line but blank ones at the end is a row.
class ResultTable {
 public:
  /// Throws InputError if the file is blank.
  explicit ResultTable(const InputFile& file);

  const std::string& name() const { return name_; }
  std::string_view text() const { return text_; }
  /// Whether it starts as COLMAP's match list does, which has no columns.
  bool is_match_list() const;
  /// The first line, if it holds no number.
  const std::vector<std::string>& header() const { return header_; }
  Index columns() const { return columns_; }

  /// Goes through the rows below the header.
  struct Row {
    std::size_t start = 0;  ///< in the text
    std::size_t end = 0;
    Index line = 0;  ///< from 1
    CsvCells cells;
  };
  /// Moves a new or a used `row` on. False at the end.
  bool next(Row& row) const;

  /// A cell as a name, in which spaces count.
  std::string as_name(std::string_view cell) const;

 private:
  std::string name_;
  std::string text_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::size_t header_end_ = 0;
  Index columns_ = 0;
};

/// Empty for text, and for digits that only a name would have, such as 007.
std::optional<CsvNumber> result_number(std::string_view cell);

}  // namespace gpudist::io
