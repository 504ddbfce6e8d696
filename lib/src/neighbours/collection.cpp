#include "neighbours/collection.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "gpudist/core/error.hpp"
#include "neighbours/reorder.hpp"
#include "runtime/rows.hpp"

namespace gpudist {
namespace {

/// Distinct images, and their rows in all.
class ImageSet {
 public:
  explicit ImageSet(std::span<const RowSource> images) : images_(images), has_(images.size()) {}

  /// Adds both images, unless the rows would then exceed `most_rows`.
  bool add(ImagePair pair, Index most_rows) {
    const auto new_rows = [&](std::int32_t image) { return has_[image] ? 0 : images_[image].rows; };
    const Index rows = rows_ + new_rows(pair.a) + (pair.a == pair.b ? 0 : new_rows(pair.b));
    if (rows > most_rows) return false;
    rows_ = rows;
    for (const std::int32_t image : {pair.a, pair.b}) {
      if (!has_[image]) members_.push_back(image);
      has_[image] = true;
    }
    return true;
  }

  /// Empties the set, and returns what it had in ascending order.
  std::vector<std::int32_t> take() {
    for (const std::int32_t image : members_) has_[image] = false;
    rows_ = 0;
    std::ranges::sort(members_);
    return std::exchange(members_, {});
  }

 private:
  std::span<const RowSource> images_;
  std::vector<bool> has_;
  std::vector<std::int32_t> members_;
  Index rows_ = 0;
};

Index total_rows(std::span<const RowSource> images, const std::vector<std::int32_t>& chosen) {
  Index rows = 0;
  for (const std::int32_t image : chosen) rows += images[image].rows;
  return rows;
}

class Scheduler {
 public:
  Scheduler(const MatcherCalls& matcher, const CollectionJob& job, const CollectionPlan& plan,
            const PairSink& sink, Timings& timings)
      : matcher_(matcher),
        job_(job),
        plan_(plan),
        sink_(sink),
        timings_(timings),
        slots_(job.images.size()) {}

  void run() {
    const std::vector<std::int32_t> paired = job_.pairs.images();
    const bool fits = total_rows(job_.images, paired) <= plan_.held_rows;
    if (fits && !paired.empty()) hold(paired);
    for (Index first = 0; first < job_.pairs.size(); first += plan_.window_pairs) {
      std::vector<ImagePair> window(std::min(plan_.window_pairs, job_.pairs.size() - first));
      for (Index i = 0; i < std::ssize(window); ++i) window[i] = job_.pairs[first + i];
      const PairSink sink = [&](const PairMatches& found) {
        sink_({first + found.first_pair, found.offsets, found.matches, found.two_views});
      };
      if (fits) {
        match(std::move(window), sink);
      } else {
        match_in_batches(window, sink);
      }
    }
  }

 private:
  void hold(const std::vector<std::int32_t>& images) {
    std::vector<Index> offsets{0};
    for (const std::int32_t image : images) {
      slots_[image] = static_cast<std::int32_t>(offsets.size() - 1);
      offsets.push_back(offsets.back() + job_.images[image].rows);
    }
    const auto joined = [&](std::span<const RowSource> sources) {
      std::vector<RowSource> parts;
      for (const std::int32_t image : images) {
        if (sources[image].rows > 0) parts.push_back(sources[image]);
      }
      return parts.empty() ? sources[images[0]] : joined_rows(std::move(parts));
    };
    matcher_.hold(offsets, joined(job_.images));
    if (!job_.keypoints.empty()) matcher_.verify_by(joined(job_.keypoints));
  }

  /// The images of `pairs` are held.
  void match(std::vector<ImagePair> pairs, const PairSink& sink) const {
    for (ImagePair& pair : pairs) pair = {slots_[pair.a], slots_[pair.b]};
    matcher_.match(pairs, sink);
  }

  /// Cuts the window's images into blocks of half of what can be held, and orders the pairs by
  /// the two blocks that they join. An image is then read about once for each block that has
  /// partners of it.
  std::vector<Index> order_by_blocks(const std::vector<ImagePair>& window) const {
    std::vector<bool> is_paired(job_.images.size());
    for (const auto& [a, b] : window) is_paired[a] = is_paired[b] = true;
    std::vector<Index> blocks(job_.images.size());
    for (Index image = 0, block = 0, rows = 0; image < std::ssize(blocks); ++image) {
      if (!is_paired[image]) continue;
      rows += job_.images[image].rows;
      if (rows > plan_.held_rows / 2) {
        ++block;
        rows = job_.images[image].rows;
      }
      blocks[image] = block;
    }
    const auto tile = [&](Index pair) {
      const auto [low, high] = std::minmax(blocks[window[pair].a], blocks[window[pair].b]);
      return low * (std::ssize(blocks) + 1) + high;
    };
    std::vector<Index> order(window.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, tile);
    return order;
  }

  void match_in_batches(const std::vector<ImagePair>& window, const PairSink& sink) {
    const std::vector<Index> order = order_by_blocks(window);
    Reorderer reorderer(std::ssize(window), sink, timings_.write);
    ImageSet images(job_.images);
    for (std::span<const Index> rest = order; !rest.empty();) {
      std::vector<ImagePair> batch;
      for (const Index pair : rest) {
        if (!images.add(window[pair], plan_.held_rows)) break;
        batch.push_back(window[pair]);
      }
      if (batch.empty()) throw InputError("the plan has no room for the two images of a pair");
      const std::size_t size = batch.size();
      hold(images.take());
      match(std::move(batch), [&](const PairMatches& found) {
        reorderer.add(rest.subspan(found.first_pair), found);
      });
      rest = rest.subspan(size);
    }
  }

  const MatcherCalls& matcher_;
  const CollectionJob& job_;
  const CollectionPlan& plan_;
  const PairSink& sink_;
  Timings& timings_;
  std::vector<std::int32_t> slots_;  ///< for each image that is held, its number in the matcher
};

Index rows_of_largest_pair(const CollectionJob& job) {
  Index most = 0;
  for (Index i = 0; i < job.pairs.size(); ++i) {
    const auto [a, b] = job.pairs[i];
    most = std::max(most, job.images[a].rows + (a == b ? 0 : job.images[b].rows));
  }
  return most;
}

}  // namespace

// Five eighths are for the images, a quarter for scratch, and an eighth for a window.
CollectionPlan plan_collection(const CollectionJob& job, Index bytes_per_row, Index memory_limit) {
  // A pair in the window and in its batch, its place in the order, and its place on the disk.
  constexpr Index kBytesPerPair = 64;
  constexpr Index kLargestWindow = 16 * kMiB;
  const Index eighth = memory_limit / 8;
  const CollectionPlan plan{
      .held_rows = 5 * eighth / bytes_per_row,
      .window_pairs = std::clamp<Index>(eighth / kBytesPerPair, 1, kLargestWindow),
      .scratch_bytes = 2 * eighth};
  if (total_rows(job.images, job.pairs.images()) <= plan.held_rows) return plan;
  if (const Index rows = rows_of_largest_pair(job); rows > plan.held_rows) {
    throw InputError("a memory limit of ", size_text(memory_limit), " is too small for a pair of ",
                     "images with ", counted(rows, "descriptor"), "; allow at least ",
                     divide_up(8 * divide_up(rows * bytes_per_row, 5), kKiB), "K");
  }
  return plan;
}

void match_collection(const MatcherCalls& matcher, const CollectionJob& job,
                      const CollectionPlan& plan, const PairSink& sink, Timings& timings) {
  Scheduler(matcher, job, plan, sink, timings).run();
}

}  // namespace gpudist
