#pragma once

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "io/files/table_choice.hpp"

namespace gpudist::io {

enum class FileKind { hdf5, npy, npz, safetensors, vectors, text, memory, other };

inline constexpr std::string_view kSqliteDescription = "an SQLite database";

/// An open file that can be read at any offset; a pipe has been copied to a nameless file.
struct InputFile {
  std::string name;  ///< for messages
  std::shared_ptr<std::FILE> stream;
  Index size = 0;
  FileKind kind = FileKind::other;
  std::string_view description;  ///< "an HDF5 file"
  std::string_view remedy;       ///< how to turn a file of kind `other` into a readable one
  TableChoice table;             ///< that of its source
  InputPolicy policy;
  std::vector<Array> arrays;  ///< of the kind `memory`, which has no stream
  std::string unit;           ///< of those

  int descriptor() const { return stream ? fileno(stream.get()) : -1; }
  /// Up to `count` bytes: fewer at the end of the file.
  std::string bytes(Index offset, Index count) const;
};

/// Tells the kind from the content, but a vector file by its name. Refuses a path inside a file
/// that has none.
InputFile open_input(const Source& source);

/// Throws the InputError for a file of a kind that the running subcommand has no use for.
[[noreturn]] void refuse_kind(const InputFile& file);

/// Refuses two sources that name one pipe, which can be read only once.
void refuse_shared_pipe(const Source& first, const Source& second);

/// Fills all of `out`. `name` is for messages.
void read_exactly(int descriptor, Index offset, Index count, void* out, const std::string& name);

/// Whether it is a MATLAB file from before v7.3, which is not HDF5.
bool is_mat5(const InputFile& file);

/// Whether it is a flat list of named arrays: such a MATLAB file, an .npz or safetensors.
bool has_variables(const InputFile& file);

/// The name of a zip archive's first member; empty for any other file.
std::string_view first_zip_member(std::string_view head);

/// `text` as one word of a command that the user may paste into a shell.
inline std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/:._-+,@").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace gpudist::io
