#include "io/csv/csv_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "io/results/guards.hpp"

namespace gpudist::io {
namespace {

constexpr std::size_t kBufferBytes = 256 * kKiB;

char separator_of(Destination::Format format) {
  if (format == Destination::Format::words) return ' ';
  return format == Destination::Format::tsv ? '\t' : ',';
}

}  // namespace

std::string csv_text(std::string_view text, char separator) {
  std::string field = text.find_first_of("=+-@") == 0 ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  const bool needs_quotes = field.find_first_of({separator, '"', '\r', '\n'}) != std::string::npos;
  return needs_quotes ? '"' + field + '"' : field;
}

CsvWriter::CsvWriter(const Destination& destination)
    : name_(destination.target.file), separator_(separator_of(destination.format)) {
  if (destination.target.is_standard_stream()) {
    stream_.emplace(dup(STDOUT_FILENO), "standard output");
  } else if (is_stream(name_)) {
    stream_.emplace(::open(name_.c_str(), O_WRONLY | O_CLOEXEC), name_);
  } else {
    file_.emplace(name_);
    require_text(name_);
  }
}

void CsvWriter::header(const std::vector<std::string>& titles) {
  for (const std::string& title : titles) field(title);
  if (!titles.empty()) end_row();
}

template <class T>
void CsvWriter::append_float(T value) {
  std::array<char, 32> digits;
  // The sign of a NaN differs between processors.
  const T number = std::isnan(value) ? std::abs(value) : value;
  char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  append({digits.data(), end});
  const auto marks_float = [](char letter) { return letter == '.' || letter == 'e'; };
  if (std::isfinite(value) && std::none_of(digits.data(), end, marks_float)) buffer_ += ".0";
}

void CsvWriter::field(double value) { append_float(value); }

void CsvWriter::field(float value) { append_float(value); }

void CsvWriter::field(std::string_view text) {
  append(separator_ == ' ' ? text : std::string_view(csv_text(text, separator_)));
}

void CsvWriter::end_row() {
  buffer_ += '\n';
  row_started_ = false;
  if (buffer_.size() >= kBufferBytes) flush();
}

void CsvWriter::flush() {
  if (file_) file_->write(buffer_);
  if (stream_) stream_->write(buffer_);
  buffer_.clear();
}

void CsvWriter::commit() {
  flush();
  if (file_) {
    require_text(name_);
    file_->commit();
  }
  if (stream_) stream_->close();
}

}  // namespace gpudist::io
