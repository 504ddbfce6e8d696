#include "core/pair_list.hpp"

#include <algorithm>
#include <numeric>

namespace gpudist {

PairList PairList::all(std::int32_t images) {
  PairList list;
  for (std::int32_t a = 0; a < images; ++a) list.add_run({a, a + 1}, {0, 1}, images - a - 1);
  return list;
}

PairList PairList::triangle(std::int32_t images) {
  PairList list;
  for (std::int32_t a = 0; a < images; ++a) list.add_run({a, a}, {0, 1}, images - a);
  return list;
}

PairList PairList::across(std::int32_t queries, std::int32_t images) {
  PairList list;
  for (std::int32_t a = 0; a < queries; ++a) list.add_run({a, queries}, {0, 1}, images - queries);
  return list;
}

PairList PairList::square(std::int32_t images) {
  PairList list;
  for (std::int32_t b = 0; b < images; ++b) list.add_run({0, b}, {1, 0}, images);
  return list;
}

void PairList::add(ImagePair pair) {
  if (runs_.empty()) return add_run(pair, {0, 0}, 1);
  Run& run = runs_.back();
  const ImagePair last = run.at(run.count - 1);
  const ImagePair step{pair.a - last.a, pair.b - last.b};
  const bool continues = run.count == 1 ? std::min(step.a, step.b) == 0 && step.a + step.b == 1
                                        : step.a == run.step.a && step.b == run.step.b;
  if (!continues) return add_run(pair, {0, 0}, 1);
  run.step = step;
  ++run.count;
  ++size_;
}

void PairList::add_run(ImagePair first, ImagePair step, std::int32_t count) {
  if (count > 0) runs_.push_back({size_, first, step, count});
  size_ += count;
}

ImagePair PairList::operator[](Index position) const {
  const auto is_begun = [position](const Run& run) { return run.position <= position; };
  const Run& run = *(std::partition_point(runs_.begin(), runs_.end(), is_begun) - 1);
  return run.at(static_cast<std::int32_t>(position - run.position));
}

bool PairList::operator==(const PairList& other) const {
  if (size_ != other.size_) return false;
  for (Index i = 0; i < size_; ++i) {
    const auto [a, b] = (*this)[i];
    if (const ImagePair theirs = other[i]; a != theirs.a || b != theirs.b) return false;
  }
  return true;
}

std::vector<std::int32_t> PairList::images() const {
  // For each image, the end of the longest range of paired images that starts there.
  std::vector<std::int32_t> ends;
  const auto cover = [&](std::int32_t first, std::int32_t last) {
    if (last >= std::ssize(ends)) ends.resize(Index{last} + 1);
    ends[first] = std::max(ends[first], last + 1);
  };
  for (const Run& run : runs_) {
    cover(run.first.a, run.at(run.count - 1).a);
    cover(run.first.b, run.at(run.count - 1).b);
  }
  std::vector<std::int32_t> paired;
  for (std::int32_t image = 0, end = 0; image < std::ssize(ends); ++image) {
    end = std::max(end, ends[image]);
    if (image < end) paired.push_back(image);
  }
  return paired;
}

double PairList::comparisons(const std::vector<Index>& rows, Index end) const {
  std::vector<Index> offsets(rows.size() + 1);
  std::partial_sum(rows.begin(), rows.end(), offsets.begin() + 1);
  double sum = 0;
  for (const Run& run : runs_) {
    if (run.position >= end) break;
    const ImagePair last =
        run.at(static_cast<std::int32_t>(std::min<Index>(run.count, end - run.position)) - 1);
    sum += static_cast<double>(offsets[last.a + 1] - offsets[run.first.a]) *
           static_cast<double>(offsets[last.b + 1] - offsets[run.first.b]);
  }
  return sum;
}

Range PairList::share_of(Shard shard, const std::vector<Index>& rows) const {
  return shard.of(size_, [&](Index end) { return comparisons(rows, end); });
}

PairList PairList::slice(Range positions) const {
  PairList list;
  for (const Run& run : runs_) {
    const Index from = std::max<Index>(positions.first - run.position, 0);
    const Index to = std::min<Index>(positions.end() - run.position, run.count);
    if (from >= to) continue;
    list.add_run(run.at(static_cast<std::int32_t>(from)), run.step,
                 static_cast<std::int32_t>(to - from));
  }
  return list;
}

}  // namespace gpudist
