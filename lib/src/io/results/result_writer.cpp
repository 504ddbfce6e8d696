#include "io/results/result_writer.hpp"

#include <algorithm>

#include "io/shape.hpp"

namespace gpudist::io {

ResultWriter::ResultWriter(const std::string& subcommand,
                           const std::optional<Destination>& destination,
                           std::function<void(const Block&)> sink, bool is_part, double& seconds)
    : sink_(std::move(sink)), is_part_(is_part), seconds_(seconds) {
  const PhaseTimer timer(seconds_);
  if (destination && destination->format == Destination::Format::hdf5) {
    hdf5_.emplace(*destination);
  } else if (destination) {
    csv_.emplace(*destination);
  }
  attribute("format_version", kFormatVersion);
  attribute("subcommand", subcommand);
}

void ResultWriter::attribute(const std::string& name, const Attribute& value) {
  result_.attributes[name] = value;
  if (hdf5_ && (is_part_ || !name.starts_with(kPartPrefix))) hdf5_->attribute(name, value);
}

void ResultWriter::name_items(std::vector<std::string> names) {
  if (hdf5_) hdf5_->strings("names", names);
  result_.names = std::move(names);
}

void ResultWriter::create(const std::string& name, ScalarType type, const Shape& shape) {
  const PhaseTimer timer(seconds_);
  if (hdf5_) return hdf5_->create(name, type, shape);
  const Array& array = result_.datasets.emplace_back(Array{name, type, shape});
  if (csv_ || sink_) return;
  kept_[name] = std::make_shared<Uninitialised<std::uint8_t>>();
  if (array.rows() != kGrowing) kept_[name]->reserve(element_count(shape, name) * bytes_of(type));
}

TablePrinter& ResultWriter::printer() {
  return printer_ ? *printer_ : printer_.emplace(result_, csv_.value());
}

void ResultWriter::write(const Block& block) {
  const PhaseTimer timer(seconds_);
  if (!std::exchange(has_rows_, true)) result_.first = block.first;
  if (sink_) sink_(block);
  if (csv_) return printer().print(block);
  for (const Array& array : block.datasets) {
    const std::span bytes(static_cast<const std::uint8_t*>(array.data),
                          array.rows() * array.row_bytes());
    if (hdf5_) {
      hdf5_->append(array.name, std::as_bytes(bytes));
    } else if (!sink_) {
      Uninitialised<std::uint8_t>& kept = *kept_.at(array.name);
      kept.resize(kept.size() + bytes.size());
      std::ranges::copy(bytes, kept.end() - std::ssize(bytes));
    }
  }
}

void* ResultWriter::hand_over(const std::string& name,
                              const std::function<void*(const Array&)>& place) {
  Array& array = *std::ranges::find(result_.datasets, name, &Array::name);
  void* memory = place(array);
  array.data = memory;
  array.is_on_device = true;
  return memory;
}

void ResultWriter::store(const std::vector<Array>& datasets, Index first) {
  for (const Array& array : datasets) create(array.name, array.type, array.shape);
  write({first, datasets});
}

Result ResultWriter::commit(const Timings& timings, const Stopwatch& since_start) {
  if (hdf5_) {
    result_.timings = hdf5_->commit(timings, since_start);
    return std::move(result_);
  }
  const Stopwatch committing;
  if (csv_ && !result_.datasets.empty()) printer();  // a table without rows has a header too
  if (csv_) csv_->commit();
  if (kept_.empty()) result_.datasets.clear();
  for (Array& array : result_.datasets) {
    if (array.is_on_device) continue;
    const auto& kept = kept_.at(array.name);
    // A shard may give fewer rows than were declared.
    if (!array.shape.empty() && array.row_bytes() > 0)
      array.shape[0] = std::ssize(*kept) / array.row_bytes();
    array.data = kept->data();
    array.owner = kept;
  }
  result_.timings = timings;
  result_.timings.write += committing.seconds();
  result_.timings.total = since_start.seconds();
  return std::move(result_);
}

}  // namespace gpudist::io
