#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/output_file.hpp"
#include "io/results/destination.hpp"

namespace gpudist::io {

/// `text` as a field: quoted if need be, and kept from being a spreadsheet formula.
std::string csv_text(std::string_view text, char separator);

/// Writes CSV or TSV. A file appears only at commit(); a stream gets nothing until the buffer
/// fills, so that an early failure leaves it empty.
class CsvWriter {
 public:
  explicit CsvWriter(const Destination& destination);

  /// No titles make no row.
  void header(const std::vector<std::string>& titles);

  template <class... Fields>
  void row(const Fields&... fields) {
    (field(fields), ...);
    end_row();
  }

  template <std::integral T>
  void field(T value) {
    std::array<char, 24> digits;
    append({digits.data(), std::to_chars(digits.begin(), digits.end(), +value).ptr});
  }
  /// The shortest text that reads back to the same bits, and never looks like an integer.
  void field(double value);
  void field(float value);
  /// Between spaces, text stays as it is: that format has no quoting.
  void field(std::string_view text);

  /// Throws SystemError if this writes a file, and the disk has no room for `bytes`.
  void require_room(Index bytes) const {
    if (file_) file_->require_room(bytes);
  }

  void end_row();
  void commit();

 private:
  void append(std::string_view text) {
    if (row_started_) buffer_ += separator_;
    buffer_ += text;
    row_started_ = true;
  }
  template <class T>
  void append_float(T value);
  void flush();

  std::string name_;
  char separator_;
  bool row_started_ = false;
  std::string buffer_;
  std::optional<OutputFile> file_;  ///< exactly one of these two is set
  std::optional<WritableFile> stream_;
};

}  // namespace gpudist::io
