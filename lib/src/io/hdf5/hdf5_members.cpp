#include "io/hdf5/hdf5_members.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_output.hpp"

namespace gpudist::io::hdf5 {
namespace {

/// HDF5 writers hold an exclusive lock. Their changes would be lost with the file that we replace.
bool is_open_for_writing(const std::string& file) {
  const int fd = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const bool locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(fd);
  return locked;
}

template <class Iterate>
std::set<std::string> names_from(Iterate iterate, hid_t object) {
  const auto collect = [](hid_t, const char* name, const auto*, void* names) -> herr_t {
    static_cast<std::set<std::string>*>(names)->insert(name);
    return 0;
  };
  std::set<std::string> names;
  if (iterate(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names) < 0) {
    const std::string cause = last_error();
    throw InputError(file_of(object), " is damaged (", cause, "); copy or write the file again");
  }
  return names;
}

}  // namespace

Handle open_target(const Source& target, const std::string& remedy) {
  if (is_open_for_writing(target.file)) {
    throw InputError("cannot write ", target.text(), ": another program has ", target.file,
                     " open for writing; close it there");
  }
  if (!std::filesystem::exists(target.file) || std::filesystem::is_empty(target.file)) return {};
  Handle file(H5Fopen(target.file.c_str(), H5F_ACC_RDONLY, access_list().id()));
  if (!file) {
    throw InputError("cannot write ", target.text(), ": ", target.file,
                     " is not an HDF5 file, or is damaged; ", remedy);
  }
  return file;
}

std::string file_of(hid_t object) {
  std::array<char, PATH_MAX> name{};
  H5Fget_name(object, name.data(), name.size());
  return name.data();
}

std::set<std::string> member_names(hid_t group) { return names_from(H5Literate, group); }

std::set<std::string> attribute_names(hid_t object) { return names_from(H5Aiterate2, object); }

Handle own_member(hid_t group, const std::string& name) {
  H5L_info_t link{};
  if (H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD) {
    return {};
  }
  return Handle(H5Oopen(group, name.c_str(), H5P_DEFAULT));
}

}  // namespace gpudist::io::hdf5
