#include "io/results/destination.hpp"

#include <filesystem>

#include "gpudist/core/error.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {
namespace {

bool has_hdf5_extension(const std::string& lower_case_name) {
  return lower_case_name.ends_with(".h5") || lower_case_name.ends_with(".hdf5");
}

Destination::Format format_of(const std::string& file) {
  const std::string name = lower_case(file);
  if (has_hdf5_extension(name)) return Destination::Format::hdf5;
  if (name.ends_with(".tsv")) return Destination::Format::tsv;
  if (name.ends_with(".csv") || name == "-" || is_stream(file)) return Destination::Format::csv;
  throw InputError("cannot tell which format to write to ", file,
                   "; end its name in .h5, .hdf5, .csv or .tsv");
}

bool has_text_extension(const std::string& file) {
  return lower_case(file).ends_with(".csv") || lower_case(file).ends_with(".tsv");
}

}  // namespace

Destination Destination::parse(const std::string& text) {
  if (text.empty() || text == "/dev/stdout") return {};
  const Source target = Source::parse(text);
  if (target.path.empty()) return {format_of(target.file), target};

  // An existing file is known by its content, so a group can go into features.mat.
  std::error_code ignored;
  const bool exists = std::filesystem::is_regular_file(target.file, ignored);
  if (has_text_extension(target.file) || (!exists && format_of(target.file) != Format::hdf5)) {
    throw InputError("cannot write ", text,
                     ": only HDF5 files have groups; leave out :", target.path,
                     " or name a .h5 file");
  }
  return {Format::hdf5, target};
}

Destination Destination::parse_for_words(const std::string& text) {
  if (text.empty() || text == "/dev/stdout") return {.format = Format::words};
  const Source target = Source::parse(text);
  if (names_hdf5(text)) {
    throw InputError("cannot write ", text, ": this layout is plain text; name a .txt file");
  }
  return {Format::words, target};
}

bool Destination::names_hdf5(const std::string& text) {
  const Source target = Source::parse(text);
  return !target.path.empty() || has_hdf5_extension(lower_case(target.file));
}

}  // namespace gpudist::io
