#include "io/results/hdf5_result_group.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_members.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io::hdf5 {
namespace {

// Attributes of the timings group, with one name per line.
constexpr const char* kMemberList = "result_members";
constexpr const char* kAttributeList = "result_attributes";
constexpr const char* kDatasetList = "result_datasets";

constexpr std::array<std::string_view, 7> kTimingsAttributes{
    "device", "kernel", "gpudist_version", kChecksum, kMemberList, kAttributeList, kDatasetList};
/// What lasso puts in a tensor's group, for the results that have no list of datasets.
constexpr std::array<std::string_view, 7> kTensorDatasets{
    "norms", "mask", "labels", "penalty", "broadcast", "gradient", "weights"};

/// Going through an external link would open another file, and writing would change it in place.
Handle within_this_file() {
  Handle access(H5Pcreate(H5P_GROUP_ACCESS));
  const auto refuse = [](auto...) -> herr_t { return -1; };
  H5Pset_elink_cb(access.id(), refuse, nullptr);
  return access;
}

/// The names on one of the lists of the result in `group`.
std::set<std::string> listed(hid_t group, const char* list) {
  const Handle attribute(H5Aopen(own_member(group, kTimingsGroup).id(), list, H5P_DEFAULT));
  if (!attribute) return {};
  const Handle type(H5Aget_type(attribute.id()));
  const Handle space(H5Aget_space(attribute.id()));
  char* text = nullptr;
  if (H5Tis_variable_str(type.id()) <= 0 || H5Sget_simple_extent_npoints(space.id()) != 1 ||
      H5Aread(attribute.id(), type.id(), static_cast<void*>(&text)) < 0 || text == nullptr) {
    return {};
  }
  const std::vector<std::string> names = split(text, '\n');
  H5free_memory(text);
  return {names.begin(), names.end()};
}

GroupNames names_beside_result(hid_t group) {
  GroupNames names{member_names(group), attribute_names(group)};
  for (const std::string& name : listed(group, kMemberList)) names.members.erase(name);
  for (const std::string& name : listed(group, kAttributeList)) names.attributes.erase(name);
  return names;
}

std::string attribute_text(const std::string& name, const std::string& path) {
  return concat("the attribute '", name, "' of /", path);
}

/// Finds what the user has put inside the members of a result.
class Additions {
 public:
  /// `prefix` is the path of `group`, with a slash at its end only.
  Additions(hid_t group, std::string prefix)
      : group_(group), prefix_(std::move(prefix)), datasets_(listed(group, kDatasetList)) {}

  /// In the words of a message.
  std::optional<std::string> first() const { return among(earlier_result(group_).members, group_); }

 private:
  bool is_own_dataset(hid_t parent, const std::string& folder, const std::string& name) const {
    if (folder.empty()) return true;
    if (folder == concat(kTimingsGroup, '/')) return is_phase(name);
    if (!datasets_.empty()) return datasets_.contains(folder + name);
    return std::ranges::count(kTensorDatasets, name) > 0 && own_member(parent, "penalty");
  }

  std::optional<std::string> among(const std::set<std::string>& names, hid_t parent,
                                   const std::string& folder = "") const {
    for (const std::string& name : names) {
      const std::string path = folder + name;
      const Handle member = own_member(parent, name);
      const auto inside = is_group(member) ? member_names(member.id()) : std::set<std::string>();
      const bool is_own =
          is_dataset(member) ? is_own_dataset(parent, folder, name) : !inside.empty();
      if (!is_own || std::ranges::count(path, '/') > kMostNesting)
        return concat('/', prefix_, path);
      for (const std::string& attribute : attribute_names(member.id())) {
        if (path == kTimingsGroup && std::ranges::count(kTimingsAttributes, attribute) > 0)
          continue;
        return attribute_text(attribute, prefix_ + path);
      }
      if (auto found = among(inside, member.id(), path + '/')) return found;
    }
    return std::nullopt;
  }

  hid_t group_;
  std::string prefix_;
  std::set<std::string> datasets_;
};

/// The first thing in `group` that is neither its one result nor a group on the way to that.
std::optional<std::string> beyond_one_result(hid_t group, const std::string& prefix) {
  const GroupNames foreign = names_beside_result(group);
  if (foreign.members.empty()) {
    if (foreign.attributes.empty()) return Additions(group, prefix).first();
    return attribute_text(*foreign.attributes.begin(), prefix);
  }
  const std::string& name = *foreign.members.begin();
  const Handle member = own_member(group, name);
  const bool leads_on = member_names(group).size() == 1 && foreign.attributes.empty() &&
                        is_group(member) && !member_names(member.id()).empty() &&
                        std::ranges::count(prefix, '/') < kMostNesting;
  return leads_on ? beyond_one_result(member.id(), prefix + name + '/') : '/' + prefix + name;
}

void require_one_result(const Source& target) {
  const std::string remedy = concat("add to an HDF5 file with `out` ", target.file,
                                    ":/group, or replace the file with `overwrite`");
  const Handle file = open_target(target, remedy);
  if (!file) return;
  hsize_t header_bytes = 0;
  H5Pget_userblock(Handle(H5Fget_create_plist(file.id())).id(), &header_bytes);
  std::optional<std::string> lost =
      beyond_one_result(Handle(H5Gopen2(file.id(), "/", H5P_DEFAULT)).id(), "");
  if (!lost && header_bytes > 0) lost = "another program's header";
  if (lost) throw InputError("cannot write ", target.file, ": ", *lost, " would be lost; ", remedy);
}

}  // namespace

GroupNames earlier_result(hid_t group) {
  GroupNames names{listed(group, kMemberList), listed(group, kAttributeList)};
  std::erase_if(names.members, [group](const std::string& name) {
    return name.find('/') != std::string::npos || H5Lexists(group, name.c_str(), H5P_DEFAULT) <= 0;
  });
  std::erase_if(names.attributes,
                [group](const std::string& name) { return H5Aexists(group, name.c_str()) <= 0; });
  return names;
}

bool is_phase(const std::string& name) {
  return std::ranges::any_of(Timings{}.phases(),
                             [&](const auto& phase) { return phase.first == name; });
}

Handle open_target_group(const Source& target) {
  const Handle file = open_target(target, "choose another file");
  if (!file) return {};
  Handle group(H5Gopen2(file.id(), "/", H5P_DEFAULT));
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

GroupNames foreign_names(const Destination& destination) {
  const Source& target = destination.target;
  if (target.path.empty()) {
    if (!destination.overwrite) require_one_result(target);
    return {};
  }
  const Handle group = open_target_group(target);
  if (!group) return {};
  const std::string prefix = (target.path + (target.path.ends_with('/') ? "" : "/")).substr(1);
  const auto lost = destination.overwrite ? std::nullopt : Additions(group.id(), prefix).first();
  if (lost) {
    throw InputError("cannot write ", target.text(), ": ", *lost,
                     " would be lost with the earlier ",
                     "result; choose another group, or add `overwrite`");
  }
  return names_beside_result(group.id());
}

void refuse_collisions(const Source& target, const GroupNames& foreign, const GroupNames& wanted) {
  const auto refuse = [&](const char* kind, const std::string& name) {
    throw InputError("cannot write ", target.text(), ": it already has ", kind, " '", name,
                     "' that is not part of a gpudist result; choose another group");
  };
  for (const std::string& name : foreign.members) {
    if (wanted.members.contains(name)) refuse("a member", name);
  }
  for (const std::string& name : foreign.attributes) {
    if (wanted.attributes.contains(name)) refuse("an attribute", name);
  }
}

void record_result_names(const Output& output, hid_t timings, const GroupNames& names,
                         const std::set<std::string>& datasets) {
  const auto lines = [](const std::set<std::string>& list) {
    return join(std::vector(list.begin(), list.end()), "\n");
  };
  output.attribute(timings, kMemberList, lines(names.members));
  output.attribute(timings, kAttributeList, lines(names.attributes));
  output.attribute(timings, kDatasetList, lines(datasets));
}

void remove_earlier_result(const Output& output, hid_t group) {
  const GroupNames earlier = earlier_result(group);
  for (const std::string& name : earlier.members) {
    output.check(H5Ldelete(group, name.c_str(), H5P_DEFAULT));
  }
  for (const std::string& name : earlier.attributes) output.check(H5Adelete(group, name.c_str()));
}

}  // namespace gpudist::io::hdf5
