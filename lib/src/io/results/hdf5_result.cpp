#include "io/results/hdf5_result.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "io/hdf5/hdf5_output.hpp"
#include "io/parts/fingerprint.hpp"
#include "io/results/hdf5_result_group.hpp"

namespace gpudist::io {

using hdf5::Handle;
using hdf5::Output;

struct Hdf5Result::State {
  struct Dataset {
    Handle handle;  ///< of a growing dataset, once it has rows
    ScalarType type;
    std::vector<Index> shape;
    bool is_growing = false;
    Index written = 0;                 ///< rows of one that is not
    std::vector<std::byte> pending{};  ///< appended, and not written yet

    Index rows() const { return shape.empty() ? 1 : shape[0]; }
    Index row_bytes() const {
      return std::accumulate(shape.begin() + (shape.empty() ? 0 : 1), shape.end(), bytes_of(type),
                             std::multiplies());
    }
    Index chunk_rows() const { return divide_up(kMiB, row_bytes()); }
  };

  Destination destination;
  const Source& target = destination.target;
  Output output;  ///< becomes the target, or is copied into its group
  std::map<std::string, Dataset> datasets;
  std::map<std::string, std::vector<std::string>> strings;
  std::map<std::string, Attribute> attributes;
  hdf5::GroupNames names{.members = {hdf5::kTimingsGroup}};
  hdf5::GroupNames foreign;
  bool has_checksum = false;
  std::map<std::string, Handle> recent;

  explicit State(Destination where)
      : destination(std::move(where)), output(target.file, Output::Start::empty) {}

  void look_at_target() {
    foreign = hdf5::foreign_names(destination);
    hdf5::refuse_collisions(target, foreign, names);
  }

  /// Only a few stay open: each takes kilobytes, and a model has thousands.
  hid_t opened(const std::string& name) {
    constexpr std::size_t kMostOpen = 16;
    if (!recent.contains(name)) {
      if (recent.size() == kMostOpen) recent.clear();
      recent[name] = Handle(output.check(H5Dopen2(output.root(), name.c_str(), H5P_DEFAULT)));
    }
    return recent[name].id();
  }

  void add_member(const std::string& name) {
    names.members.insert(name.substr(0, name.find('/')));
    hdf5::refuse_collisions(target, foreign, names);
  }

  /// A growing dataset is made when it first has rows to write. One that ends before it fills a
  /// chunk is stored in one piece, so small results stay small.
  void write_pending(const std::string& name, Dataset& dataset) {
    const Index rows = std::ssize(dataset.pending) / dataset.row_bytes();
    if (!dataset.handle && rows < dataset.chunk_rows()) {
      dataset.shape[0] = rows;
      dataset.handle = output.dataset(output.root(), name, dataset.type, dataset.shape);
      output.write_rows(dataset.handle.id(), 0, dataset.pending);
    } else {
      if (!dataset.handle) {
        std::vector<Index> chunk = dataset.shape;
        chunk[0] = rows;
        dataset.handle = output.growing_dataset(output.root(), name, dataset.type, chunk);
      }
      output.append_rows(dataset.handle.id(), rows, dataset.pending);
      dataset.shape[0] += rows;
    }
    dataset.pending.clear();
  }

  /// Not H5Ocopy, which crashes when the disk fills.
  void copy_datasets(Output& file, hid_t group) {
    std::vector<std::byte> block;
    for (const auto& [name, dataset] : datasets) {
      const Handle copy = file.dataset(group, name, dataset.type, dataset.shape);
      const Index rows = dataset.rows();
      if (H5Dget_storage_size(opened(name)) == 0) continue;
      const Index row_bytes = dataset.row_bytes();
      const Index block_rows = divide_up(4 * kMiB, row_bytes);
      for (Index first = 0; first < rows; first += block_rows) {
        block.resize(std::min(block_rows, rows - first) * row_bytes);
        output.read_rows(opened(name), first, block);
        file.write_rows(copy.id(), first, block);
      }
    }
  }

  std::string checksum() {
    Fingerprint fingerprint(kMiB);
    for (const auto& [name, dataset] : datasets) {
      const Index row_bytes = dataset.row_bytes();
      const auto read = [&, id = opened(name)](Index first, Index count, std::uint8_t* out) {
        if (row_bytes == 0) return;
        output.read_rows(id, first, std::as_writable_bytes(std::span(out, count * row_bytes)));
      };
      fingerprint.add(RowSource{dataset.rows(), row_bytes, read});
    }
    for (const auto& [name, values] : strings) fingerprint.add(values);
    return fingerprint.text();
  }

  /// All but the numeric datasets.
  void write_rest(Output& file, hid_t group, const Timings& timings) {
    std::set<std::string> paths;
    for (const auto& [name, dataset] : datasets) paths.insert(name);
    for (const auto& [name, values] : strings) {
      paths.insert(name);
      file.strings(group, name, values);
    }
    for (const auto& [name, value] : attributes) file.attribute(group, name, value);
    const Handle parent = file.group(group, hdf5::kTimingsGroup);
    for (const auto& [phase, seconds] : timings.phases()) {
      const Handle dataset = file.dataset(parent.id(), phase, ScalarType::float64, {});
      file.write_rows(dataset.id(), 0, std::as_bytes(std::span(&seconds, 1)));
    }
    file.attribute(parent.id(), "device", timings.device);
    file.attribute(parent.id(), "kernel", timings.kernel);
    file.attribute(parent.id(), "gpudist_version", kVersion);
    if (has_checksum) file.attribute(parent.id(), hdf5::kChecksum, checksum());
    hdf5::record_result_names(file, parent.id(), names, paths);
    recent.clear();
  }
};

Hdf5Result::Hdf5Result(const Destination& destination)
    : state_(std::make_unique<State>(destination)) {
  state_->look_at_target();
}

Hdf5Result::~Hdf5Result() = default;

void Hdf5Result::attribute(const std::string& name, const Attribute& value) {
  state_->names.attributes.insert(name);
  hdf5::refuse_collisions(state_->target, state_->foreign, state_->names);
  state_->attributes[name] = value;
}

void Hdf5Result::create(const std::string& name, ScalarType type, const Shape& shape) {
  state_->add_member(name);
  State::Dataset& dataset = state_->datasets[name] = {Handle(), type, shape};
  dataset.is_growing = dataset.rows() == kGrowing;
  if (dataset.is_growing) {
    dataset.shape[0] = 0;
  } else {
    state_->output.dataset(state_->output.root(), name, type, shape);
  }
}

void Hdf5Result::append(const std::string& name, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  State::Dataset& dataset = state_->datasets.at(name);
  if (!dataset.is_growing) {
    const hdf5::Call call;
    state_->output.write_rows(state_->opened(name), dataset.written, bytes);
    dataset.written += std::ssize(bytes) / dataset.row_bytes();
    return;
  }
  const std::size_t chunk_bytes = dataset.chunk_rows() * dataset.row_bytes();
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), chunk_bytes - dataset.pending.size()));
    dataset.pending.insert(dataset.pending.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
    if (dataset.pending.size() == chunk_bytes) state_->write_pending(name, dataset);
  }
}

void Hdf5Result::strings(const std::string& name, std::vector<std::string> values) {
  state_->add_member(name);
  state_->strings[name] = std::move(values);
}

void Hdf5Result::require_room(Index bytes) const { state_->output.require_room(bytes); }

void Hdf5Result::add_checksum() { state_->has_checksum = true; }

Timings Hdf5Result::commit(Timings timings, const Stopwatch& since_start) {
  const Stopwatch committing;
  State& state = *state_;
  for (auto& [name, dataset] : state.datasets) {
    if (dataset.is_growing && (!dataset.handle || !dataset.pending.empty())) {
      state.write_pending(name, dataset);
    }
    dataset.handle.close();
  }
  const auto finish = [&, earlier = timings.write](Output& file, hid_t group) {
    timings.write = earlier + committing.seconds();
    timings.total = since_start.seconds();
    state.write_rest(file, group, timings);
  };
  const bool is_whole_file = state.target.path.empty();
  if (is_whole_file) finish(state.output, state.output.group(state.output.root(), "").id());
  while (true) {
    const OutputLock lock(state.target.file);
    state.look_at_target();  // again, because another run may have changed it
    std::optional<Output> copy;
    if (!is_whole_file) {
      copy.emplace(state.target.file, Output::Start::from_target);
      const Handle group = copy->group(copy->root(), state.target.path);
      hdf5::remove_earlier_result(*copy, group.id());
      state.copy_datasets(*copy, group.id());
      finish(*copy, group.id());
    }
    if ((copy ? *copy : state.output).commit(lock)) return timings;
  }
}

}  // namespace gpudist::io
