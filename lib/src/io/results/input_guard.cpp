// Keeps a run from replacing what it reads.

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_members.hpp"
#include "io/input_policy.hpp"
#include "io/results/guards.hpp"
#include "io/results/hdf5_result_group.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;
using Address = std::array<unsigned long, 2>;

Address address_of(const Hdf5Object& object) {
  H5G_stat_t place{};
  if (H5Gget_objinfo(object.open().id(), ".", true, &place) < 0) object.refuse_damaged();
  return {place.objno[0], place.objno[1]};
}

/// Empty for any other kind of file.
std::optional<Hdf5Object> hdf5_root(const std::string& file, const InputPolicy& policy = {}) {
  const std::optional<InputFile> input = open_stored(file, policy);
  return input && input->kind == FileKind::hdf5 ? std::optional(Hdf5Object(*input)) : std::nullopt;
}

std::vector<Hdf5Object> datasets_within_policy(const Hdf5Object& object) {
  std::vector<std::string> passed_over;
  return object.datasets(passed_over);
}

/// Where HDF5 may look for the file `name` that `holder` refers to. `variable` lists more folders.
std::set<std::string> places_of(const fs::path& name, const fs::path& holder,
                                const char* variable) {
  constexpr std::string_view kOrigin = "${ORIGIN}";
  const std::string origin = fs::absolute(holder).parent_path();
  const char* prefixes = std::getenv(variable);
  std::vector<std::string> folders = split(prefixes != nullptr ? prefixes : "", ':');
  folders.insert(folders.end(), {".", origin, fs::canonical(holder).parent_path()});
  std::error_code ignored;
  const bool has_moved = name.is_absolute() && !fs::exists(name, ignored);
  std::set<std::string> places;
  for (std::string& folder : folders) {
    if (folder.starts_with(kOrigin)) folder.replace(0, kOrigin.size(), origin);
    const fs::path place = folder / (has_moved ? name.filename() : name);
    if (fs::exists(place, ignored)) places.insert(fs::canonical(place, ignored));
  }
  return places;
}

/// The name of a virtual dataset's source, in which %b counts the blocks and %% is %.
std::string for_block(std::string_view pattern, Index block) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const bool is_field = pattern[at] == '%' && at + 1 < pattern.size();
    if (is_field) ++at;
    name += is_field && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
  }
  return name;
}

/// Visits all that a run may read, and throws where that meets what the run would replace.
class InputGuard {
 public:
  InputGuard(const Destination& destination, std::string_view subcommand)
      : destination_(destination), target_(destination.target), subcommand_(subcommand) {
    if (target_.path.empty()) return;
    const Handle group = hdf5::open_target_group(target_);
    if (!group) return;
    for (const std::string& name : hdf5::earlier_result(group.id()).members) {
      if (!hdf5::own_member(group.id(), name)) continue;
      const Hdf5Object member = hdf5_root(target_.file).value().at(target_.path + "/" + name);
      for (const Hdf5Object& dataset : datasets_within_policy(member)) {
        replaced_.insert(address_of(dataset));
      }
    }
  }

  void check(const Source& input) {
    policy_ = input.policy;
    if (!target_.path.empty() && replaced_.empty()) return;
    check_file(input.is_standard_stream() ? "/dev/stdin" : input.file, "also an input");
    if (input.is_standard_stream()) return;
    check_file(fs::path(input.file).replace_extension(".yaml"), "the metadata of " + input.file);
    if (is_target(input.file) || policy_.follow_external) check_contents(input);
  }

 private:
  bool is_target(const std::string& file) const {
    std::error_code ignored;
    return fs::equivalent(file, target_.file, ignored);
  }

  void check_file(const std::string& file, const std::string& role) const {
    if (!target_.path.empty() || !is_target(file)) return;
    const bool has_groups = destination_.format == Destination::Format::hdf5;
    throw InputError(
        "cannot write ", target_.file, ": it is ", role, "; choose another name",
        has_groups ? concat(", or add a group, as in ", target_.file, ":/result") : "");
  }

  void check_contents(const Source& source) {
    if (!visited_.insert(source.text()).second) return;
    const std::optional<Hdf5Object> root = hdf5_root(source.file, policy_);
    const std::optional<Hdf5Object> start = root ? root->find(source.path) : std::nullopt;
    if (!start) return;
    for (const Hdf5Object& dataset : without_results(*start, datasets_within_policy(*start))) {
      check_dataset(dataset);
    }
    for (const char* name : names_read_in_results(*start)) {
      if (const std::optional<Hdf5Object> found = start->find(name)) check_dataset(*found);
    }
  }

  /// A search passes over results, but a reader that looks for a name finds it in one too.
  std::vector<const char*> names_read_in_results(const Hdf5Object& start) const {
    if (subcommand_ == "merge") return {"timings/total"};
    if (subcommand_ == "lasso") return {"weights"};
    if (subcommand_ == "pick") return {"points"};
    if (subcommand_ != "expdist" && subcommand_ != "register" && subcommand_ != "fuse") return {};
    std::vector names{"points"};
    if (subcommand_ != "register") names.push_back("pose");
    if (start.find("a") && start.find("b")) names.insert(names.end(), {"a/points", "b/points"});
    return names;
  }

  void check_dataset(const Hdf5Object& dataset) {
    // Only HDF5 knows where it finds a linked file. It tells at the next link, and at the end.
    std::vector<std::string> files;
    const auto note = [](const char* parent, auto, auto, auto, auto, auto, void* list) -> herr_t {
      static_cast<std::vector<std::string>*>(list)->emplace_back(parent);
      return 0;
    };
    const Handle access(H5Pcreate(H5P_LINK_ACCESS));
    H5Pset_elink_cb(access.id(), note, &files);
    const Handle object(H5Oopen(dataset.file().id(), dataset.path().c_str(), access.id()));
    if (!object) dataset.refuse_damaged();
    const std::string holder = files.emplace_back(hdf5::file_of(object.id()));
    const std::string role = "read through " + dataset.name();
    for (const std::string& file : files) check_file(file, role);
    if (is_target(holder) && replaced_.contains(address_of(dataset))) {
      throw InputError("cannot write ", target_.text(), ": the result there is also an input, as ",
                       dataset.name(), "; choose another group");
    }
    if (dataset.is_dataset()) check_storage(Handle(H5Dget_create_plist(object.id())), holder, role);
  }

  void check_storage(const Handle& creation, const std::string& holder, const std::string& role) {
    std::array<char, PATH_MAX> file{};
    std::array<char, PATH_MAX> path{};
    for (int index = 0; index < H5Pget_external_count(creation.id()); ++index) {
      H5Pget_external(creation.id(), index, file.size() - 1, file.data(), nullptr, nullptr);
      for (const std::string& place : places_of(file.data(), holder, "HDF5_EXTFILE_PREFIX")) {
        check_file(place, role);
      }
    }
    std::size_t sources = 0;
    H5Pget_virtual_count(creation.id(), &sources);
    for (std::size_t index = 0; index < sources; ++index) {
      H5Pget_virtual_filename(creation.id(), index, file.data(), file.size() - 1);
      H5Pget_virtual_dsetname(creation.id(), index, path.data(), path.size() - 1);
      const bool is_series = concat(file.data(), path.data()).find("%b") != std::string::npos;
      Index block = 0;
      while (check_virtual({for_block(file.data(), block), for_block(path.data(), block)}, holder,
                           role) &&
             is_series) {
        ++block;
      }
    }
  }

  /// Returns whether the source exists.
  bool check_virtual(const Source& source, const std::string& holder, const std::string& role) {
    const fs::path name = source.file == "." ? fs::absolute(holder) : fs::path(source.file);
    bool exists = false;
    for (const std::string& place : places_of(name, holder, "HDF5_VDS_PREFIX")) {
      check_file(place, role);
      check_contents({place, source.path});
      const std::optional<Hdf5Object> root = hdf5_root(place, policy_);
      exists = exists || (root && root->find(source.path));
    }
    return exists;
  }

  const Destination& destination_;
  const Source& target_;
  std::string_view subcommand_;
  InputPolicy policy_;          ///< of the input at hand
  std::set<Address> replaced_;  ///< the datasets of the earlier result in the target's group
  std::set<std::string> visited_;
};

}  // namespace

void refuse_overwriting(const Destination& destination, const std::vector<Source>& inputs,
                        std::string_view subcommand) {
  const Source& target = destination.target;
  std::error_code ignored;
  if (target.is_standard_stream() || !fs::is_regular_file(target.file, ignored)) return;
  InputGuard guard(destination, subcommand);
  for (const Source& input : inputs) guard.check(input);
}

}  // namespace gpudist::io
