#pragma once

// The one reader of text tables. A row or column that is plainly data is read, one that is plainly
// not is left out with a remark, and one that may be either is refused. docs/inputs.md has the
// rule.

#include <functional>
#include <string>
#include <vector>

#include "io/csv/csv_layout.hpp"

namespace gpudist::io {

/// What the cells of a column hold.
struct CsvColumn {
  /// The numbers that have one decimal mark.
  struct Mark {
    Index first_line = 0;
    bool is_certain = false;  ///< some number's mark cannot be a thousands separator
  };

  ExactNumber least = 0, most = 0;
  Index numbers = 0, words = 0, quantities = 0, filled = 0;
  Mark point, comma;
  std::size_t first_word = 0;  ///< its hash
  bool has_different_words = false;
  bool is_whole = true;
  bool rises = true;

  /// A few numbers among many different words are words too, as in a vocabulary.
  bool is_text() const {
    return numbers == 0 ? words > quantities
                        : has_different_words && words >= 4 * (numbers + quantities);
  }
};

/// A text table of any size: its rows stay in the file. Each has a cell for every column.
class CsvTable {
 public:
  /// Reads the file through, and keeps the rows that `file.table` chooses.
  explicit CsvTable(const InputFile& file);

  const std::string& name() const { return file_.name; }
  const InputPolicy& policy() const { return file_.policy; }
  const TableChoice& choice() const { return file_.table; }
  const CsvLayout& layout() const { return layout_; }
  const std::vector<CsvColumn>& columns() const { return columns_; }
  Index rows() const { return rows_.count; }
  /// "the header", "2 blank rows".
  const std::vector<std::string>& left_out() const { return layout_.left_out; }

  void for_each_row(const std::function<void(const CsvRecord& row)>& visit) const;
  /// Refuses a cell that is no number, naming its place.
  CsvNumber number_in(const CsvRecord& row, Index column) const;
  std::vector<std::string> texts(Index column) const;
  Index line_of(Index row) const;
  /// Refuses numbers in these columns whose decimal marks differ, or may group thousands.
  void check_decimal_marks(const std::vector<Index>& places) const;

 private:
  struct Skipped {
    Index blanks = 0, comments = 0, headers = 0;
  };

  /// Visits the rows of `range`, whatever their widths.
  Skipped scan(Range range, const std::function<void(CsvRecord& row)>& visit) const;
  void fit(CsvRecord& row) const;
  void survey();
  std::string how_to_skip(const CsvRecord& row) const;

  InputFile file_;
  CsvLayout layout_;
  Range rows_{0, INT64_MAX};
  std::vector<CsvColumn> columns_;
  Index first_line_ = 0, last_line_ = 0;  ///< of the rows that are kept
};

/// Says in the summary line what was left out of a file, if anything was.
void remark_left_out(const InputPolicy& policy, const std::string& file,
                     const std::vector<std::string>& parts);

struct DataColumns {
  std::vector<Index> places;
  std::vector<std::string> left_out;  ///< the table's own, then "the text column 'species'"
};

/// The columns that the user chose, or else all but those of text and of identifiers. Refuses a
/// column that may be data or not.
DataColumns data_columns(const CsvTable& table);

}  // namespace gpudist::io
