#include "gpudist/io/parts/part.hpp"

#include <limits>

#include "gpudist/core/version.hpp"
#include "gpudist/io/hdf5/hdf5_handle.hpp"
#include "gpudist/io/results/hdf5_result_group.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

std::optional<Parameter> read_attribute(const Hdf5Object& group, const std::string& name) {
  if (std::optional<std::string> text = group.text_attribute(name.c_str())) return *text;
  const std::optional<Index> integer = group.integer_attribute(name.c_str());
  if (!integer) return std::nullopt;
  const Handle attribute(H5Aopen(group.open().id(), name.c_str(), H5P_DEFAULT));
  if (H5Tget_class(Handle(H5Aget_type(attribute.id())).id()) != H5T_FLOAT) return *integer;
  double number = 0;
  if (H5Aread(attribute.id(), H5T_NATIVE_DOUBLE, &number) < 0) group.refuse_damaged();
  return number;
}

/// The group may hold the user's own data too.
void read_contents(const Hdf5Object& group, Part& part) {
  const hdf5::GroupNames names = hdf5::earlier_result(group.open().id());
  for (const std::string& name : names.attributes) {
    if (const std::optional<Parameter> value = read_attribute(group, name)) {
      part.attributes[name] = *value;
    }
  }
  for (const std::string& name : names.members) {
    const Hdf5Object member = group.at(name);
    if (member.is_dataset()) part.datasets[name] = describe(member);
  }
}

double read_seconds(const Hdf5Object& timings, const std::string& phase) {
  const DatasetReader reader(timings.at(phase));
  double seconds = 0;
  if (reader.info().shape.empty() && reader.info().type == ScalarType::float64) {
    reader.read_numbers({}, reinterpret_cast<std::uint8_t*>(&seconds));
  }
  return seconds;
}

void read_timings(const Hdf5Object& group, Part& part) {
  const Hdf5Object timings = group.at(hdf5::kTimingsGroup);
  part.timings = {.device = timings.text_attribute("device").value_or(""),
                  .kernel = timings.text_attribute("kernel").value_or(""),
                  .setup = read_seconds(timings, "setup"),
                  .upload = read_seconds(timings, "upload"),
                  .compute = read_seconds(timings, "compute"),
                  .download = read_seconds(timings, "download")};
  part.version = timings.text_attribute("gpudist_version").value_or("");
}

[[noreturn]] void refuse_as_no_part(const Hdf5Object& group) {
  if (const std::optional<std::string> subcommand = group.text_attribute("subcommand")) {
    throw InputError(group.name(), " is a whole result of ", *subcommand,
                     ", not a part; leave it out, or run the job with --shard I/N");
  }
  throw InputError(group.name(), " is not a part; merge takes what runs with --shard I/N wrote, ",
                   "and a part in a group is named as FILE:/group");
}

template <class T>
const T& attribute_of(const Part& part, const std::string& name) {
  const auto entry = part.attributes.find(name);
  if (entry == part.attributes.end() || !std::holds_alternative<T>(entry->second)) {
    part.refuse_damaged("has no attribute " + name);
  }
  return std::get<T>(entry->second);
}

}  // namespace

void mark_part(Hdf5Result& result, Shard shard, Range done, Index items,
               const std::string& fingerprint) {
  result.attribute("shard_index", shard.index);
  result.attribute("shard_count", shard.count);
  result.attribute("shard_first", done.first);
  result.attribute("shard_end", done.end());
  result.attribute("shard_total", items);
  result.attribute("shard_input", fingerprint);
}

std::optional<Shard> shard_of(const Hdf5Object& group) {
  const Index index = group.integer_attribute("shard_index").value_or(-1);
  const Index count = group.integer_attribute("shard_count").value_or(0);
  if (index < 0 || index >= count || count > std::numeric_limits<int>::max()) return std::nullopt;
  return Shard{static_cast<int>(index), static_cast<int>(count)};
}

Part Part::read(const Source& source) {
  Part part{source};
  const Hdf5Object group = part.open();
  const std::optional<Shard> shard = shard_of(group);
  if (!shard) refuse_as_no_part(group);
  part.shard = *shard;
  read_contents(group, part);
  if (const Index version = part.integer("format_version"); version != kFormatVersion) {
    throw InputError(source.text(), " has format version ", version, ", and this gpudist reads ",
                     kFormatVersion, "; merge with the gpudist that wrote it");
  }
  const Index first = part.integer("shard_first");
  const Index end = part.integer("shard_end");
  if (first < 0 || first > end || end > part.items()) {
    part.refuse_damaged(concat("claims items ", first, " to ", end, " of ", part.items()));
  }
  part.range = {first, end - first};
  for (const char* own : {"shard_index", "shard_first", "shard_end"}) part.attributes.erase(own);
  read_timings(group, part);
  return part;
}

Hdf5Object Part::open() const {
  const InputFile file = open_input(source);
  if (file.kind != FileKind::hdf5) {
    throw InputError(file.name, " is ", file.description, ", but merge joins HDF5 parts; run ",
                     "each shard with --out PART.h5");
  }
  return Hdf5Object(file).at(source.path);
}

Index Part::integer(const std::string& attribute) const {
  return attribute_of<Index>(*this, attribute);
}

std::string Part::text(const std::string& attribute) const {
  return attribute_of<std::string>(*this, attribute);
}

const DatasetInfo& Part::dataset(const std::string& name) const {
  const auto entry = datasets.find(name);
  if (entry == datasets.end()) refuse_damaged("has no dataset " + name);
  return entry->second;
}

void Part::refuse_damaged(const std::string& fault) const {
  throw InputError(source.text(), " is damaged: it ", fault, "; run shard ", shard.index, "/",
                   shard.count, " again");
}

}  // namespace gpudist::io
