#include "io/collections/match_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gpudist/core/error.hpp"
#include "io/hdf5/hdf5_members.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;
using hdf5::own_member;

bool is_hloc_pair(const Handle& group) {
  return hdf5::is_dataset(own_member(group.id(), "matches0"));
}

std::optional<std::string> hloc_stranger(hid_t root, const std::string& name) {
  const Handle group = own_member(root, name);
  if (!hdf5::is_group(group)) return name;
  if (is_hloc_pair(group)) return std::nullopt;  // under hloc's old key, A_B
  for (const std::string& second : hdf5::member_names(group.id())) {
    if (!is_hloc_pair(own_member(group.id(), second))) return concat(name, '/', second);
  }
  return std::nullopt;
}

std::optional<std::string> imc_stranger(hid_t root, const std::string& name) {
  const Handle space(H5Dget_space(own_member(root, name).id()));
  std::array<hsize_t, H5S_MAX_RANK> shape{};
  const int rank = H5Sget_simple_extent_dims(space.id(), shape.data(), nullptr);
  const bool fits = (rank == 2 && shape[0] == 2) || H5Sget_simple_extent_npoints(space.id()) == 0;
  return fits && name.find('-') != std::string::npos ? std::nullopt : std::optional(name);
}

}  // namespace

const PairKeys kHlocKeys{"hloc", 2, hloc_stranger};
const PairKeys kImcKeys{"imc", 1, imc_stranger};

MatchFile::MatchFile(Destination destination, const PairKeys& keys)
    : destination_(std::move(destination)),
      keys_(keys),
      output_(destination_.target.file, hdf5::Output::Start::for_many_objects) {
  H5Pset_create_intermediate_group(link_creation_.id(), 1);
  has_earlier_pairs();  // to refuse before the work
}

Handle MatchFile::new_group(const std::string& path) const {
  return Handle(output_.check(
      H5Gcreate2(root(), path.c_str(), link_creation_.id(), group_creation_.id(), H5P_DEFAULT)));
}

void MatchFile::store(hid_t parent, const char* name, const Handle& type,
                      std::span<const hsize_t> shape, const void* values) const {
  const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  const Handle dataset(output_.check(H5Dcreate2(parent, name, type.id(), space.id(), H5P_DEFAULT,
                                                dataset_creation_.id(), H5P_DEFAULT)));
  if (std::ranges::count(shape, 0) > 0) return;
  output_.check(H5Dwrite(dataset.id(), type.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

bool MatchFile::has_earlier_pairs() const {
  if (destination_.overwrite) return false;
  const std::string remedy = "choose another name, or replace the file with `overwrite`";
  const Handle file = hdf5::open_target(destination_.target, remedy);
  if (!file) return false;
  for (const std::string& name : hdf5::member_names(file.id())) {
    if (const std::optional<std::string> stranger = keys_.first_stranger(file.id(), name)) {
      throw InputError("cannot add to ", destination_.target.file, ": /", *stranger,
                       " is no pair of `layout` ", keys_.layout, "; ", remedy);
    }
  }
  return true;
}

/// Not H5Ocopy, which crashes when the disk fills.
void MatchFile::copy_members(hid_t from, const hdf5::Output& file, hid_t to, int depth) const {
  std::vector<std::byte> values;
  for (const std::string& name : hdf5::member_names(from)) {
    if (depth == keys_.depth && H5Lexists(to, name.c_str(), H5P_DEFAULT) > 0) {
      file.check(H5Ldelete(to, name.c_str(), H5P_DEFAULT));
    }
    const Handle member = own_member(from, name);
    if (hdf5::is_group(member)) {
      copy_members(member.id(), file, file.group(to, name).id(), depth + 1);
      continue;
    }
    std::array<hsize_t, H5S_MAX_RANK> shape{};
    const Handle space(output_.check(H5Dget_space(member.id())));
    const int rank = H5Sget_simple_extent_dims(space.id(), shape.data(), nullptr);
    const Handle type(H5Dget_type(member.id()));
    values.resize(H5Dget_storage_size(member.id()));
    if (!values.empty()) output_.read_rows(member.id(), 0, values);
    store(to, name.c_str(), type, std::span(shape).first(rank), values.data());
  }
}

void MatchFile::commit() {
  const std::string& name = destination_.target.file;
  while (true) {
    const OutputLock lock(name);
    if (!has_earlier_pairs()) {
      if (output_.commit(lock)) return;
      continue;
    }
    hdf5::Output copy(name, hdf5::Output::Start::from_target);
    copy_members(output_.reader().id(), copy, copy.root(), 1);
    if (copy.commit(lock)) return;
  }
}

}  // namespace gpudist::io
