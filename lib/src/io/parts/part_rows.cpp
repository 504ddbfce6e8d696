#include "io/parts/part_rows.hpp"
#include "core/stopwatch.hpp"

#include <algorithm>

namespace gpudist::io {

PartRows::PartRows(const Part& part, const Hdf5Object& group, const std::string& name, Index rows,
                   PartReading reading)
    : part_(part), name_(name), reader_(group.at(name)), reading_(reading) {
  const Shape& shape = reader_.info().shape;
  require(reader_.info().type && !shape.empty() && shape[0] == rows);
  type_ = *reader_.info().type;
  columns_ = element_count(Shape(shape.begin() + 1, shape.end()), part.source.text());
}

void PartRows::require(bool is_sound) const {
  if (is_sound) return;
  part_.refuse_damaged(concat("has a dataset ", name_, " (", shape_and_type(reader_.info()),
                              ") that does not suit the rest"));
}

PartRows& PartRows::next(Index rows) {
  Slab slab{Shape(reader_.info().shape.size(), 0), reader_.info().shape};
  const Index left = slab.count[0] - window_.end();
  require(rows >= 0 && rows <= left);
  window_ = {window_.end(), rows};
  if (window_.end() <= held_.end()) return *this;

  const PhaseTimer timer(reading_.seconds);
  const Index buffer_rows = reading_.buffer_bytes / std::max<Index>(row_bytes(), 1);
  held_ = {window_.first, std::clamp(buffer_rows, rows, left)};
  slab.first[0] = held_.first;
  slab.count[0] = held_.count;
  buffer_.resize(held_.count * row_bytes());
  reader_.read_numbers(slab, reinterpret_cast<std::uint8_t*>(buffer_.data()));
  return *this;
}

Array PartRows::window() const {
  Shape shape = reader_.info().shape;
  shape[0] = window_.count;
  return {name_, type_, shape, buffer_.data() + (window_.first - held_.first) * row_bytes()};
}

std::span<const Index> PartRows::indices(Index columns) const {
  require(type_ == ScalarType::int64 && columns_ == columns);
  return window().values<Index>();
}

std::span<const double> PartRows::doubles(Index columns) const {
  require(type_ == ScalarType::float64 && columns_ == columns);
  return window().values<double>();
}

void for_each_block(const Parts& parts, PartReading reading,
                    const std::function<void(const Part&, const Block&)>& use) {
  for (const Part& part : parts) {
    const Hdf5Object group = part.open();
    std::vector<PartRows> datasets;
    Index item_bytes = 1;
    for (const auto& [name, info] : part.datasets) {
      item_bytes =
          std::max(item_bytes,
                   datasets.emplace_back(part, group, name, part.range.count, reading).row_bytes());
    }
    const Index block_items = std::max<Index>(reading.buffer_bytes / item_bytes, 1);
    for (Index first = part.range.first; first < part.range.end(); first += block_items) {
      Block block{first};
      for (PartRows& rows : datasets) {
        block.datasets.push_back(
            rows.next(std::min(block_items, part.range.end() - first)).window());
      }
      use(part, block);
    }
  }
}

}  // namespace gpudist::io
