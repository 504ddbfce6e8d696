#include "io/results/list_writer.hpp"

namespace gpudist::io {

ListWriter::ListWriter(ResultWriter& result, Range queries, ScalarType type)
    : result_(result), left_(queries), type_(type), ends_{0} {
  result.create("offsets", ScalarType::int64, {queries.count + 1});
  result.create("index", ScalarType::int64, {kGrowing});
  result.create("distance", type, {kGrowing});
  flush();
  left_ = queries;
}

void ListWriter::add(Index index, double distance) {
  indices_.push_back(index);
  distances_.push_back(distance);
}

void ListWriter::end_list() {
  ends_.push_back(written_ + std::ssize(indices_));
  if (std::ssize(ends_) == left_.count || std::ssize(ends_) + std::ssize(indices_) > 32 * kKiB)
    flush();
}

void ListWriter::flush() {
  std::vector<float> narrowed;
  if (type_ == ScalarType::float32) narrowed.assign(distances_.begin(), distances_.end());
  result_.write({left_.first,
                 {Array::of("offsets", ends_), Array::of("index", indices_),
                  type_ == ScalarType::float32 ? Array::of("distance", narrowed)
                                               : Array::of("distance", distances_)}});
  left_ = {left_.first + std::ssize(ends_), left_.count - std::ssize(ends_)};
  written_ += std::ssize(indices_);
  ends_.clear();
  indices_.clear();
  distances_.clear();
}

}  // namespace gpudist::io
