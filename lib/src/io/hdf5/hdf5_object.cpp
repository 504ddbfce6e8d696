#include "io/hdf5/hdf5_object.hpp"

#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <set>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_handle.hpp"
#include "io/hdf5/hdf5_limits.hpp"
#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

[[noreturn]] void refuse_file(const InputFile& file) {
  const std::string cause = hdf5::last_error();
  const bool is_locked = flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (is_locked || cause.find("already open") != std::string::npos) {
    throw InputError(file.name, " is open for writing in another program; close it there, or run ",
                     "'h5clear -s ", file.name, "' if that program has crashed");
  }
  if (cause.find("truncated") != std::string::npos) {
    throw InputError(file.name, " is cut short at ", counted(file.size, "byte"),
                     "; copy or write the file again");
  }
  throw InputError(file.name, " is damaged or cut short (", cause,
                   "); copy or write the file again");
}

Handle open_file(const InputFile& file) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  hdf5::keep_metadata_cache_small(access);
#if H5_VERSION_GE(1, 10, 7)
  // A lock would shut out files that a notebook still holds, and some network disks have none.
  H5Pset_file_locking(access.id(), false, true);
#endif
  Handle handle(H5Fopen(file.name.c_str(), H5F_ACC_RDONLY, access.id()));
  if (!handle) refuse_file(file);
  return handle;
}

/// Empty unless the attribute is a single value.
Handle open_attribute(const Hdf5Object& owner, const char* name) {
  const Handle object = owner.open();
  // An attribute that cannot be decoded hides the others, and one of them may decide the result.
  if (H5Aexists(object.id(), name) < 0) owner.refuse_damaged();
  Handle attribute(H5Aopen(object.id(), name, H5P_DEFAULT));
  const Handle space(H5Aget_space(attribute.id()));
  return H5Sget_simple_extent_npoints(space.id()) == 1 ? std::move(attribute) : Handle();
}

std::vector<std::string> links_of(const Hdf5Object& group) {
  std::vector<std::string> links;
  const auto keep = [](hid_t /*group*/, const char* link, const H5L_info_t* /*info*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(link);
    return 0;
  };
  if (H5Literate(group.open().id(), H5_INDEX_NAME, H5_ITER_INC, nullptr, keep, &links) < 0) {
    group.refuse_damaged();
  }
  return links;
}

}  // namespace

struct Hdf5Object::Walk {
  std::set<std::array<unsigned long, 4>> seen_groups;
  std::vector<Hdf5Object> datasets;
  std::vector<std::string>* external = nullptr;  ///< null if such data is refused
};

Hdf5Object::Hdf5Object(const InputFile& file)
    : file_(std::make_shared<Handle>(open_file(file))),
      size_check_(std::make_shared<hdf5::SizeCheck>(file.policy)),
      file_name_(file.name) {}

const InputPolicy& Hdf5Object::policy() const { return size_check_->policy(); }

Handle Hdf5Object::open() const {
  Handle object(H5Oopen(file_->id(), path_.empty() ? "/" : path_.c_str(), H5P_DEFAULT));
  if (!object) refuse_damaged();
  return object;
}

void Hdf5Object::refuse_damaged() const {
  const std::string cause = hdf5::last_error();
  if (H5_VERS_MAJOR < 2 && cause.find("version") != std::string::npos) {
    throw InputError(name(), " is too new for this build's HDF5 ", H5_VERS_MAJOR, ".",
                     H5_VERS_MINOR, ", or damaged (", cause,
                     "); install gpudist from conda-forge's libraries, with ",
                     "HDF5 2 (environment.yml, in docs/installing.md), or write the file in h5py ",
                     "without libver='latest'");
  }
  throw InputError(name(), " is damaged (", cause, "); copy or write the file again");
}

/// Empty if `link`, which exists in this group, leads to no group or dataset.
std::optional<Hdf5Object> Hdf5Object::follow(const std::string& link) const {
  Hdf5Object child = *this;
  child.path_ += "/" + link;
  if (std::ranges::count(child.path_, '/') > kMostNesting) {
    throw InputError(file_name_, " has groups nested more than ", kMostNesting, " deep, or linked ",
                     "in a circle; save the data nearer to the root");
  }
  H5L_info_t info{};
  if (H5Lget_info(file_->id(), child.path_.c_str(), &info, H5P_DEFAULT) < 0) refuse_damaged();
  const Handle object = hdf5::open_within_policy(policy(), *file_, child.path_, child.name());
  if (!object && info.type == H5L_TYPE_HARD) child.refuse_damaged();
  if (!object && info.type == H5L_TYPE_EXTERNAL) {
    throw hdf5::ExternalDataError(child.name(), " is a link to a file or dataset that is missing; ",
                                  "restore its target, or remove the link");
  }
  const H5I_type_t type = H5Iget_type(object.id());
  if (type != H5I_DATASET && type != H5I_GROUP) return std::nullopt;
  child.is_dataset_ = type == H5I_DATASET;
  return child;
}

std::optional<Hdf5Object> Hdf5Object::find(const std::string& path) const {
  Hdf5Object object = *this;
  for (const std::string& link : split(path, '/')) {
    if (link.empty() || link == ".") continue;
    if (object.is_dataset_) return std::nullopt;
    const Handle group = object.open();
    const htri_t exists = H5Lexists(group.id(), link.c_str(), H5P_DEFAULT);
    if (exists < 0) object.refuse_damaged();
    if (exists == 0) return std::nullopt;
    std::optional<Hdf5Object> child = object.follow(link);
    if (!child) {
      throw InputError(file_name_, ":", object.path_, "/", link, " is a link that leads to no ",
                       "dataset or group; restore its target, or name the data directly");
    }
    object = std::move(*child);
  }
  return object;
}

Hdf5Object Hdf5Object::at(const std::string& path) const {
  if (std::optional<Hdf5Object> object = find(path)) return std::move(*object);
  throw InputError(name(), " has no ", path, "; ", contents_text(*this));
}

void Hdf5Object::collect(Walk& walk) const {
  if (is_dataset_) return walk.datasets.push_back(*this);
  const Handle group = open();
  // The one call that tells an object's identity in the same way in every release of HDF5.
  H5G_stat_t place{};
  if (H5Gget_objinfo(group.id(), ".", true, &place) < 0) refuse_damaged();
  const std::array identity{place.fileno[0], place.fileno[1], place.objno[0], place.objno[1]};
  if (!walk.seen_groups.insert(identity).second) return;

  for (const std::string& link : links_of(*this)) {
    if (link == "#refs#" || link == "#subsystem#") continue;  // MATLAB's own bookkeeping
    try {
      if (const std::optional<Hdf5Object> child = follow(link)) child->collect(walk);
    } catch (const hdf5::ExternalDataError&) {
      if (walk.external == nullptr) throw;
      walk.external->push_back(path_ + "/" + link);
    }
  }
}

std::vector<Hdf5Object> Hdf5Object::datasets() const {
  Walk walk;
  collect(walk);
  return std::move(walk.datasets);
}

std::vector<Hdf5Object> Hdf5Object::datasets(std::vector<std::string>& external) const {
  Walk walk{.external = &external};
  collect(walk);
  return std::move(walk.datasets);
}

std::vector<Hdf5Object> Hdf5Object::matlab_cells() const {
  std::vector<hobj_ref_t> addresses(element_count(describe_readable(*this).shape, name()));
  if (addresses.empty()) return {};
  if (H5Dread(open().id(), H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, H5P_DEFAULT, addresses.data()) < 0) {
    refuse_damaged();
  }
  // HDF5 would search the whole file for the name of each cell.
  Hdf5Object root = *this;
  root.path_.clear();
  root.is_dataset_ = false;
  const Hdf5Object store = root.at("#refs#");
  const Handle group = store.open();
  std::map<hobj_ref_t, std::string> links;
  for (const std::string& link : links_of(store)) {
    H5G_stat_t place{};
    if (H5Gget_objinfo(group.id(), link.c_str(), false, &place) < 0) refuse_damaged();
    links[place.objno[0]] = link;
  }
  std::vector<Hdf5Object> cells;
  std::set<hobj_ref_t> seen;
  for (const hobj_ref_t address : addresses) {
    std::optional<Hdf5Object> cell =
        links.contains(address) ? store.follow(links[address]) : std::nullopt;
    if (!cell) throw InputError(name(), " refers to data that is not there; save the file again");
    // MATLAB shares only its empty array among cells.
    if (!seen.insert(address).second && !policy().trust_sizes &&
        !cell->integer_attribute("MATLAB_empty")) {
      throw InputError(name(), " has many cells that refer to the same data; save the file again, ",
                       "or add `trust_sizes`");
    }
    cells.push_back(std::move(*cell));
  }
  return cells;
}

std::optional<std::string> Hdf5Object::text_attribute(const char* attribute) const {
  const Handle value = open_attribute(*this, attribute);
  const Handle type(H5Aget_type(value.id()));
  if (H5Tget_class(type.id()) != H5T_STRING) return std::nullopt;
  return hdf5::read_strings(type, 1, [&](void* out) {
    if (H5Aread(value.id(), type.id(), out) < 0) refuse_damaged();
  })[0];
}

std::optional<Index> Hdf5Object::integer_attribute(const char* attribute) const {
  const Handle value = open_attribute(*this, attribute);
  Index number = 0;
  if (H5Aread(value.id(), H5T_NATIVE_INT64, &number) < 0) return std::nullopt;
  return number;
}

std::string external_text(const Hdf5Object& group, const std::vector<std::string>& paths) {
  return concat(
      group.file_name(), ":", paths[0],
      paths.size() > 1 ? concat(" and ", paths.size() - 1, " more lead to other files, and are")
                       : " leads to another file, and is",
      " passed over ", group.policy().follow_external ? "as missing" : "without `follow_external`");
}

std::string contents_text(const Hdf5Object& group) {
  constexpr std::size_t kMostListed = 12;
  std::vector<std::string> external;
  const std::vector<Hdf5Object> datasets = group.datasets(external);
  const std::string elsewhere = external.empty() ? "" : "; " + external_text(group, external);
  if (datasets.empty()) return "it holds no datasets" + elsewhere;
  std::vector<std::string> entries;
  for (std::size_t index = 0; index < std::min(datasets.size(), kMostListed); ++index) {
    const Hdf5Object& dataset = datasets[index];
    entries.push_back(concat(dataset.path(), " (", shape_and_type(describe(dataset)), ")"));
  }
  const std::size_t rest = datasets.size() - entries.size();
  return concat("it holds ", join(entries, ", "),
                rest > 0 ? concat(" and ", rest, " more, which `info()` lists") : "", elsewhere);
}

}  // namespace gpudist::io
