#include "io/files/output_folder.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <random>

#include "gpudist/core/error.hpp"
#include "io/files/writable_file.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_taken(const std::string& name) {
  throw InputError("cannot write the folder ", name,
                   ": that name is taken by a file, or by a folder ",
                   "that is not empty; choose a new name");
}

fs::path vacant_path(const std::string& name) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(name), error);
  if (error) throw_write_error(name, error.value());
  if (!path.has_filename()) path = path.parent_path();
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::exists(status) && !(fs::is_directory(status) && fs::is_empty(path, error)))
    refuse_taken(name);
  return path;
}

}  // namespace

OutputFolder::OutputFolder(const std::string& name, const fs::path& source)
    : name_(name),
      target_(vacant_path(name)),
      temporary_(target_.parent_path() /
                 concat('.', std::hex, std::random_device()(), std::random_device()(), ".tmp")) {
  fs::perms mode = fs::status(source.empty() ? "." : source).permissions();
  if (fs::exists(target_)) mode &= fs::status(target_).permissions();
  if (mkdir(temporary_.path().c_str(),
            static_cast<mode_t>((mode & fs::perms::all) | fs::perms::owner_all)) != 0) {
    throw_write_error(name_, errno);
  }
}

std::string OutputFolder::path_for(const std::string& file) const {
  return temporary_.path() / fs::path(file).filename();
}

void OutputFolder::commit() {
  if (rename(temporary_.path().c_str(), target_.c_str()) == 0) return;
  if (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR) refuse_taken(name_);
  throw_write_error(name_, errno);
}

}  // namespace gpudist::io
