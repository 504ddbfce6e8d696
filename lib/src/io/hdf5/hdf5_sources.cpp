#include "io/hdf5/hdf5_limits.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <vector>

namespace gpudist::io::hdf5 {
namespace {

namespace fs = std::filesystem;

/// From a call that ends in a buffer and its size.
template <class Get, class... Arguments>
std::string text_from(Get get, Arguments... arguments) {
  std::array<char, 4 * kKiB> text{};
  get(arguments..., text.data(), text.size() - 1);
  return text.data();
}

void check_external_files(const Handle& dataset, const Handle& creation, const std::string& name) {
  const fs::path prefix =
      text_from(H5Pget_efile_prefix, Handle(H5Dget_access_plist(dataset.id())).id());
  hsize_t left = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset.id())).id()) *
                 H5Tget_size(Handle(H5Dget_type(dataset.id())).id());
  for (int index = 0; index < H5Pget_external_count(creation.id()) && left > 0; ++index) {
    std::array<char, 4 * kKiB> file{};
    off_t offset = 0;
    hsize_t bytes = 0;
    H5Pget_external(creation.id(), index, file.size() - 1, file.data(), &offset, &bytes);
    bytes = std::min(bytes, left);
    left -= bytes;
    std::error_code error;
    if (fs::file_size(prefix / file.data(), error) < offset + bytes || error) {
      refuse_unwritten(
          name, concat("keeps its values in ", file.data(), ", which is missing or cut short"));
    }
  }
}

/// Looks where HDF5 does, in its order. Empty if the file is in none of those places.
Handle open_source_file(const Handle& dataset, fs::path file) {
  if (file == ".") return Handle(H5Iget_file_id(dataset.id()));
  std::vector<fs::path> places;
  if (file.is_absolute()) places.push_back(std::exchange(file, file.filename()));
  const Handle own_access(H5Dget_access_plist(dataset.id()));
  for (const std::string& prefix : split(text_from(H5Pget_virtual_prefix, own_access.id()), ':')) {
    places.push_back(prefix / file);
  }
  const fs::path parent = text_from(H5Fget_name, dataset.id());
  std::error_code ignored;
  places.insert(places.end(), {parent.parent_path() / file, file,
                               fs::canonical(parent, ignored).parent_path() / file});
  const Handle access(H5Fget_access_plist(Handle(H5Iget_file_id(dataset.id())).id()));
  for (const fs::path& place : places) {
    if (Handle opened{H5Fopen(place.c_str(), H5F_ACC_RDONLY, access.id())}) return opened;
  }
  return {};
}

/// Whether `source` has all that a mapping takes from it.
bool fills(const Handle& source, const Handle& taken, hssize_t values) {
  const Handle space(H5Dget_space(source.id()));
  if (H5Sget_select_type(taken.id()) == H5S_SEL_ALL) {
    return H5Sget_simple_extent_npoints(space.id()) == values;
  }
  const int rank = H5Sget_simple_extent_ndims(space.id());
  return rank == H5Sget_simple_extent_ndims(taken.id()) &&
         H5Sextent_copy(taken.id(), space.id()) >= 0 && H5Sselect_valid(taken.id()) > 0;
}

/// A % in the name of a source is stored twice.
std::string source_name(decltype(&H5Pget_virtual_filename) get, const Handle& creation,
                        std::size_t mapping) {
  std::string text = text_from(get, creation.id(), mapping);
  for (std::size_t at = 0; (at = text.find("%%", at)) != std::string::npos; ++at) text.erase(at, 1);
  return text;
}

class SourceWalk {
 public:
  SourceWalk(bool allows_gaps, const SourceVisitor& visit)
      : allows_gaps_(allows_gaps), visit_(visit) {}

  void follow(const Handle& dataset, const std::string& name, int depth) {
    const Handle creation(H5Dget_create_plist(dataset.id()));
    if (H5Pget_external_count(creation.id()) > 0)
      return allows_gaps_ ? void() : check_external_files(dataset, creation, name);
    if (H5Pget_layout(creation.id()) != H5D_VIRTUAL) return visit_(dataset, name);
    H5G_stat_t place{};
    H5Gget_objinfo(dataset.id(), ".", true, &place);
    const auto [entry, is_new] = is_done_.emplace(
        std::array{place.fileno[0], place.fileno[1], place.objno[0], place.objno[1]}, false);
    if (entry->second) return;
    if (!is_new || depth > kMostNesting) {
      throw InputError(name, " is a virtual dataset that is its own source; write it again");
    }
    follow_mappings(dataset, creation, name, depth);
    entry->second = true;
  }

 private:
  void refuse_gap(const std::string& name, const std::string& what) const {
    if (!allows_gaps_) refuse_unwritten(name, what);
  }

  void follow_mappings(const Handle& dataset, const Handle& creation, const std::string& name,
                       int depth) {
    std::size_t mappings = 0;
    H5Pget_virtual_count(creation.id(), &mappings);
    hssize_t unmapped = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset.id())).id());
    for (std::size_t i = 0; i < mappings; ++i) {
      const Handle part(H5Pget_virtual_vspace(creation.id(), i));
      const hssize_t values = H5Sget_select_npoints(part.id());
      if (values < 0) refuse_gap(name, "is a virtual dataset that grows, and may have gaps");
      const std::string file_name = source_name(H5Pget_virtual_filename, creation, i);
      const std::string path = source_name(H5Pget_virtual_dsetname, creation, i);
      const std::string source_text =
          concat(file_name, ":", path.starts_with('/') ? "" : "/", path);
      const Handle file = open_source_file(dataset, file_name);
      const Handle source(H5Dopen2(file.id(), path.c_str(), H5P_DEFAULT));
      if (!source || !fills(source, Handle(H5Pget_virtual_srcspace(creation.id(), i)), values)) {
        refuse_gap(name, concat("is a virtual dataset whose source ", source_text,
                                " is missing or too small"));
      }
      if (source) follow(source, concat(name, ", through ", source_text, ","), depth + 1);
      unmapped -= values;
    }
    if (unmapped > 0) refuse_gap(name, "is a virtual dataset with parts that have no source");
  }

  bool allows_gaps_;
  const SourceVisitor& visit_;
  std::map<std::array<unsigned long, 4>, bool> is_done_;  ///< false while on the way down
};

}  // namespace

void for_each_stored_source(const Handle& dataset, const std::string& name, bool allows_gaps,
                            const SourceVisitor& visit) {
  SourceWalk(allows_gaps, visit).follow(dataset, name, 0);
}

}  // namespace gpudist::io::hdf5
