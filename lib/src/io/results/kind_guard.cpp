// Keeps an output from replacing a file of another kind.

#include <algorithm>
#include <filesystem>
#include <optional>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_object.hpp"
#include "io/results/guards.hpp"

namespace gpudist::io {
namespace {

[[noreturn]] void refuse_replacing(const InputFile& old, std::string_view wanted) {
  throw InputError("cannot write ", old.name, ": it is ", old.description, ", not ", wanted,
                   "; choose another name, or replace the file with `overwrite`");
}

std::vector<std::string> dataset_paths(const InputFile& file) {
  std::vector<std::string> paths;
  for (const Hdf5Object& dataset : Hdf5Object(file).datasets(paths)) {
    paths.push_back(dataset.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::optional<InputFile> open_stored(const std::string& file, const InputPolicy& policy) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored) || std::filesystem::is_empty(file)) {
    return std::nullopt;
  }
  Source source(file, "");
  source.policy = policy;
  return open_input(source);
}

void require_text(const std::string& file) {
  const std::optional<InputFile> old = open_stored(file);
  if (!old) return;
  // A PDF, for one, may start with pages of text.
  const std::string start = old->bytes(0, kMiB);
  const bool is_utf16 = start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  if (old->kind == FileKind::text && (is_utf16 || start.find('\0') == std::string::npos)) return;
  throw InputError("cannot write text to ", file, ": it is ",
                   old->kind == FileKind::text ? "a binary file" : old->description,
                   "; choose another name, or delete it first");
}

void require_picture(const std::string& file) {
  const std::optional<InputFile> old = open_stored(file);
  if (old && old->bytes(0, 4) != "\x89PNG") refuse_replacing(*old, "a PNG picture");
}

void require_model_like(const Source& model, const std::string& file) {
  const std::optional<InputFile> old = open_stored(file);
  if (!old) return;
  const std::optional<InputFile> original = open_stored(model.file, model.policy);
  const bool is_hdf5 = original && original->kind == FileKind::hdf5;
  if (old->kind != (is_hdf5 ? FileKind::hdf5 : FileKind::safetensors) ||
      (is_hdf5 && !std::ranges::includes(dataset_paths(*original), dataset_paths(*old)))) {
    refuse_replacing(*old, "a copy of this model");
  }
}

}  // namespace gpudist::io
