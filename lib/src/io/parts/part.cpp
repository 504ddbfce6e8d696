#include "io/parts/part.hpp"

#include <limits>

#include "io/parts/fingerprint.hpp"
#include "io/results/hdf5_result_group.hpp"

namespace gpudist::io {
namespace {

/// The group may hold the user's own data too.
void read_contents(const Hdf5Object& group, Part& part) {
  part.attributes = read_parameters(group);
  for (const std::string& name : hdf5::earlier_result(group.open().id()).members) {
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
                     ", not a part; leave it out, or run the job with `shard` I/N");
  }
  throw InputError(group.name(), " is not a part; merge takes what runs with `shard` I/N wrote, ",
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
  result.add_checksum();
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
                     "each shard with `out` PART.h5");
  }
  return Hdf5Object(file).at(source.path);
}

void Part::verify() const {
  const Hdf5Object group = open();
  const auto stored = group.at(hdf5::kTimingsGroup).text_attribute(hdf5::kChecksum);
  if (!stored) return;
  Fingerprint fingerprint(kMiB);
  std::vector<std::vector<std::string>> texts;
  for (const auto& [name, info] : datasets) {
    const DatasetReader reader(group.at(name));
    Slab slab{Shape(info.shape.size(), 0), info.shape};
    if (info.shape.empty()) refuse_damaged("has no rows in " + name);
    if (!info.type) {
      texts.push_back(reader.read_strings(slab));
      continue;
    }
    const auto read = [&](Index first, Index count, std::uint8_t* out) {
      slab.first[0] = first;
      slab.count[0] = count;
      reader.read_numbers(slab, out);
    };
    slab.count[0] = 1;
    const Index row_bytes = element_count(slab.count, name) * bytes_of(*info.type);
    fingerprint.add(RowSource{info.shape[0], row_bytes, read});
  }
  for (const std::vector<std::string>& values : texts) fingerprint.add(values);
  if (fingerprint.text() != *stored) refuse_damaged("holds other values than its shard wrote");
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
