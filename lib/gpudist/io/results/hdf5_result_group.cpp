#include "gpudist/io/results/hdf5_result_group.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <vector>

#include "gpudist/core/error.hpp"

namespace gpudist::io::hdf5 {
namespace {

// Attributes of the timings group, with one name per line.
constexpr const char* kMemberList = "result_members";
constexpr const char* kAttributeList = "result_attributes";

GroupNames all_names(hid_t group) {
  const auto collect = [](hid_t, const char* name, const auto*, void* names) -> herr_t {
    static_cast<std::set<std::string>*>(names)->insert(name);
    return 0;
  };
  GroupNames names;
  H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names.members);
  H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names.attributes);
  return names;
}

/// Going through an external link would open another file, and writing would change it in place.
Handle within_this_file() {
  Handle access(H5Pcreate(H5P_GROUP_ACCESS));
  const auto refuse = [](auto...) -> herr_t { return -1; };
  H5Pset_elink_cb(access.id(), refuse, nullptr);
  return access;
}

/// The names on one of the two lists that are still `present`.
std::set<std::string> listed(hid_t group, const char* list, const std::set<std::string>& present) {
  const Handle attribute(
      H5Aopen_by_name(group, kTimingsGroup, list, H5P_DEFAULT, within_this_file().id()));
  if (!attribute) return {};
  const Handle type(H5Aget_type(attribute.id()));
  const Handle space(H5Aget_space(attribute.id()));
  char* text = nullptr;
  if (H5Tis_variable_str(type.id()) <= 0 || H5Sget_simple_extent_npoints(space.id()) != 1 ||
      H5Aread(attribute.id(), type.id(), static_cast<void*>(&text)) < 0 || text == nullptr) {
    return {};
  }
  std::set<std::string> names;
  for (const std::string& name : split(text, '\n')) {
    if (present.contains(name)) names.insert(name);
  }
  H5free_memory(text);
  return names;
}

/// The group at `target.path`, or an empty handle if it has yet to be created.
Handle find_group(hid_t file, const Source& target) {
  Handle group(H5Gopen2(file, "/", H5P_DEFAULT));
  std::string path;
  for (const std::string& part : split(target.path, '/')) {
    if (part.empty() || part == ".") continue;
    if (H5Lexists(group.id(), part.c_str(), H5P_DEFAULT) <= 0) return {};
    path += '/' + part;
    group = Handle(H5Gopen2(group.id(), part.c_str(), within_this_file().id()));
    if (!group) {
      throw InputError("cannot write ", target.text(), ": ", path,
                       " exists and is not a group of this file; choose another group");
    }
  }
  return group;
}

/// HDF5 writers hold an exclusive lock. Their changes would be lost with the file that we replace.
bool is_open_for_writing(const std::string& file) {
  const int fd = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const bool locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(fd);
  return locked;
}

}  // namespace

GroupNames earlier_result(hid_t group) {
  const GroupNames present = all_names(group);
  return {listed(group, kMemberList, present.members),
          listed(group, kAttributeList, present.attributes)};
}

GroupNames foreign_names(const Source& target) {
  if (!std::filesystem::exists(target.file) || std::filesystem::is_empty(target.file)) return {};
  if (is_open_for_writing(target.file)) {
    throw InputError("cannot write ", target.text(), ": another program has ", target.file,
                     " open for writing; close it there");
  }
  const Handle file(H5Fopen(target.file.c_str(), H5F_ACC_RDONLY, access_list().id()));
  if (!file) {
    throw InputError("cannot write ", target.text(), ": ", target.file,
                     " is not an HDF5 file, or is damaged; choose another file");
  }
  const Handle group = find_group(file.id(), target);
  if (!group) return {};
  GroupNames names = all_names(group.id());
  const GroupNames earlier = earlier_result(group.id());
  for (const std::string& name : earlier.members) names.members.erase(name);
  for (const std::string& name : earlier.attributes) names.attributes.erase(name);
  return names;
}

void refuse_collisions(const Source& target, const GroupNames& foreign, const GroupNames& wanted) {
  const auto refuse = [&](const char* kind, const std::string& name) {
    throw InputError("cannot write ", target.text(), ": it already has ", kind, " '", name,
                     "' that is not part of a gpudist result; choose another group");
  };
  for (const std::string& name : wanted.members) {
    if (foreign.members.contains(name)) refuse("a member", name);
  }
  for (const std::string& name : wanted.attributes) {
    if (foreign.attributes.contains(name)) refuse("an attribute", name);
  }
}

void record_result_names(const Output& output, hid_t timings, const GroupNames& names) {
  const auto lines = [](const std::set<std::string>& list) {
    return join(std::vector(list.begin(), list.end()), "\n");
  };
  output.attribute(timings, kMemberList, lines(names.members));
  output.attribute(timings, kAttributeList, lines(names.attributes));
}

void remove_earlier_result(const Output& output, hid_t group) {
  const GroupNames earlier = earlier_result(group);
  for (const std::string& name : earlier.members) {
    output.check(H5Ldelete(group, name.c_str(), H5P_DEFAULT));
  }
  for (const std::string& name : earlier.attributes) output.check(H5Adelete(group, name.c_str()));
}

}  // namespace gpudist::io::hdf5
