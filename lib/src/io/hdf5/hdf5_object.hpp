#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"

namespace gpudist::io {
namespace hdf5 {
class Handle;
class SizeCheck;
}  // namespace hdf5

/// A group or dataset of an HDF5 file that is open for reading. Copies share the file, and any
/// thread may use them. A damaged file throws InputError.
class Hdf5Object {
 public:
  /// The file's root group.
  explicit Hdf5Object(const InputFile& file);

  bool is_dataset() const { return is_dataset_; }
  const std::string& file_name() const { return file_name_; }
  /// From the root, whose own path is empty.
  const std::string& path() const { return path_; }
  /// FILE:/path, for messages.
  std::string name() const { return Source{file_name_, path_}.text(); }

  /// The object at a path below this one, through any links; empty if there is no such name.
  std::optional<Hdf5Object> find(const std::string& path) const;
  /// The same, but a missing name is an error that lists what there is.
  Hdf5Object at(const std::string& path) const;

  /// The datasets at any depth below a group, by name, or a dataset itself. Links that lead
  /// nowhere, or to a group already seen, are passed over.
  std::vector<Hdf5Object> datasets() const;
  /// The same, but data in other files that the policy forbids is not refused: its paths are added
  /// to `external`.
  std::vector<Hdf5Object> datasets(std::vector<std::string>& external) const;

  /// What this dataset of references points to, in a file that MATLAB wrote: a cell array's cells.
  std::vector<Hdf5Object> matlab_cells() const;

  /// Empty if there is no such attribute, or it is not one value of that kind.
  std::optional<std::string> text_attribute(const char* attribute) const;
  std::optional<Index> integer_attribute(const char* attribute) const;

  // For the readers in io/.
  const InputPolicy& policy() const;
  const hdf5::Handle& file() const { return *file_; }
  hdf5::Handle open() const;
  hdf5::SizeCheck& size_check() const { return *size_check_; }
  /// Throws the InputError for an HDF5 call on this object that has just failed.
  [[noreturn]] void refuse_damaged() const;

 private:
  struct Walk;
  std::optional<Hdf5Object> follow(const std::string& link) const;
  void collect(Walk& walk) const;

  std::shared_ptr<const hdf5::Handle> file_;
  std::shared_ptr<hdf5::SizeCheck> size_check_;
  std::string file_name_;
  std::string path_;
  bool is_dataset_ = false;
};

/// "FILE:/a and 2 more lead to other files, ...", for messages. `paths` is not empty.
std::string external_text(const Hdf5Object& group, const std::vector<std::string>& paths);

/// "it holds /a (2 x 3 uint8), /b (...) and 5 more", for messages.
std::string contents_text(const Hdf5Object& group);

}  // namespace gpudist::io
