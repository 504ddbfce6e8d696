#include "neighbours/cpu/collection_matcher.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "neighbours/cpu/partition.hpp"
#include "neighbours/cpu/verification_kernel.hpp"

namespace gpudist::cpu {
namespace {

// A batch ends at this many bytes compared by each thread, about a tenth of a second.
constexpr double kBatchBytesPerThread = 1e10;
constexpr double kVerificationBytes = 1e8;  // take as long as verifying a pair
constexpr Index kBatchQueries = 256 * kKiB;
// What two batches hold for a query, and for a pair, in units of that.
constexpr Index kBytesPerQuery = 96;
constexpr Index kQueriesPerPair = 4;

/// The row that a query matches, or -1.
struct Pick {
  std::int32_t row = -1;
  double measure = 0;
};

/// One direction of one pair.
struct Search {
  ImagePair images;
  std::vector<std::int32_t> chosen;  ///< the queries, ascending; empty for all of image a
  std::vector<Pick> picks;           ///< one for each query

  std::int32_t pick_of_chosen(std::int32_t row) const {
    return picks[std::ranges::lower_bound(chosen, row) - chosen.begin()].row;
  }
};

/// The search from the rows that `forward` has matched, which on real images are a small share.
Search reverse_of(const Search& forward) {
  Search reverse{{forward.images.b, forward.images.a}};
  std::vector<std::int32_t>& rows = reverse.chosen;
  for (const Pick& pick : forward.picks) {
    if (pick.row >= 0) rows.push_back(pick.row);
  }
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  reverse.picks.resize(rows.size());
  return reverse;
}

struct Found {
  std::vector<Index> offsets{0};
  std::vector<Match> matches;
  std::vector<TwoView> two_views;
};

}  // namespace

/// Matches some consecutive pairs on all threads.
class CollectionMatcher::Batch {
 public:
  Batch(const CollectionMatcher& matcher, std::atomic<Index>& compared)
      : matcher_(matcher), compared_(compared) {}

  Found match(std::span<const ImagePair> pairs) const {
    std::vector<Search> forward;
    for (const ImagePair& pair : pairs) {
      forward.push_back({pair, {}, std::vector<Pick>(matcher_.rows_of(pair.a))});
    }
    run(forward);
    std::vector<Search> reverse(matcher_.rule_.mutual ? pairs.size() : 0);
    parallel_for(std::ssize(reverse), matcher_.options_.threads,
                 [&](Index pair) { reverse[pair] = reverse_of(forward[pair]); });
    run(reverse);

    Found found;
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
      for (std::int32_t query = 0; query < std::ssize(forward[pair].picks); ++query) {
        const auto [row, measure] = forward[pair].picks[query];
        if (row >= 0 && (reverse.empty() || reverse[pair].pick_of_chosen(row) == query)) {
          found.matches.push_back({{query, row}, measure});
        }
      }
      found.offsets.push_back(std::ssize(found.matches));
    }
    if (matcher_.verification_) verify_all(pairs, found);
    return found;
  }

 private:
  void verify_all(std::span<const ImagePair> pairs, Found& found) const {
    const auto keypoints_of = [&](int image) {
      return matcher_.keypoints_ + matcher_.offsets_[image];
    };
    found.two_views.resize(pairs.size());
    parallel_for(std::ssize(pairs), matcher_.options_.threads, [&](Index i) {
      found.two_views[i] = verify(
          matcher_.options_.instruction_set,
          std::span(found.matches).first(found.offsets[i + 1]).subspan(found.offsets[i]),
          {keypoints_of(pairs[i].a), keypoints_of(pairs[i].b)}, matcher_.verification_.value());
    });
  }

  struct Task {
    Search* search;
    Index first;
    Index count;
  };

  /// Few enough for every thread to get several tasks, and to stay within its scratch memory.
  Index queries_per_task(std::span<const Search> searches) const {
    constexpr Index kFewest = 48;
    const Options& options = matcher_.options_;
    Index queries = 0;
    for (const Search& search : searches) queries += std::ssize(search.picks);
    const Index affordable = options.scratch_bytes / 2 / options.threads /
                             scratch_bytes_per_query(matcher_.format_.row_bytes());
    const Index shared = round_up(queries / options.threads / 4 + 1, kFewest);
    return std::clamp<Index>(std::min(affordable, shared), 1, kTaskQueries);
  }

  void run(std::span<Search> searches) const {
    const Index step = queries_per_task(searches);
    std::vector<Task> tasks;
    for (Search& search : searches) {
      for (Index first = 0; first < std::ssize(search.picks); first += step) {
        tasks.push_back({&search, first, std::min(step, std::ssize(search.picks) - first)});
      }
    }
    parallel_for(std::ssize(tasks), matcher_.options_.threads, [&](Index i) { run(tasks[i]); });
  }

  void run(const Task& task) const {
    auto& [images, chosen, picks] = *task.search;
    const Index row_bytes = matcher_.format_.row_bytes();
    const DescriptorRows image{&matcher_.rows_[matcher_.offsets_[images.a] * row_bytes],
                               matcher_.rows_of(images.a), row_bytes};
    const Index train_rows = matcher_.rows_of(images.b);
    DescriptorRows queries = image.slice(task.first, task.count);
    std::vector<std::uint8_t> gathered;
    if (!chosen.empty()) {
      gathered.resize(queries.size());
      for (Index i = 0; i < task.count; ++i) {
        std::copy_n(image.row(chosen[task.first + i]), row_bytes, &gathered[i * row_bytes]);
      }
      queries.data = gathered.data();
    }

    std::vector<TwoMeasured> nearest(task.count);
    matcher_.training_->search_two(queries, matcher_.offsets_[images.b], train_rows, nearest);
    for (Index i = 0; i < task.count; ++i) {
      const Index row = matcher_.rule_.choose(nearest[i], image.rows, train_rows);
      picks[task.first + i] = {static_cast<std::int32_t>(row), nearest[i].distance[0]};
    }
    if (chosen.empty()) compared_ += task.count * train_rows;
  }

  const CollectionMatcher& matcher_;
  std::atomic<Index>& compared_;
};

CollectionMatcher::CollectionMatcher(const DescriptorFormat& format, const MatchRule& rule,
                                     Options options, Timings& timings)
    : format_(format),
      rule_(rule.under(format.metric)),
      options_(std::move(options)),
      timings_(timings) {
  validate(format_, rule_);
  validate(options_);
  describe(options_, timings_);
}

Index CollectionMatcher::bytes_per_row(const DescriptorFormat& format) {
  return format.row_bytes() + TrainingSet::bytes_per_row(format);
}

void CollectionMatcher::hold(std::span<const Index> offsets, DescriptorRows rows) {
  validate_images(format_, offsets, rows);
  // The old images go first, so that both never take memory at once.
  training_.reset();
  offsets_ = {0};
  const PhaseTimer timer(timings_.compute);
  const DescriptorRows all = rows.slice(offsets.front(), offsets.back() - offsets.front());
  rows_ = all.data;
  training_.emplace(DescriptorSearch{format_, all, all}, options_);
  for (const Index offset : offsets.subspan(1)) offsets_.push_back(offset - offsets.front());
}

Index CollectionMatcher::batch_size(std::span<const ImagePair> pairs) const {
  Index queries_left = std::min(kBatchQueries, options_.scratch_bytes / 2 / kBytesPerQuery);
  double bytes_left = kBatchBytesPerThread * options_.threads;
  Index size = 0;
  do {
    const auto [a, b] = pairs[size++];
    queries_left -= rows_of(a) + kQueriesPerPair;
    bytes_left -=
        static_cast<double>(rows_of(a) * rows_of(b)) * static_cast<double>(format_.row_bytes()) +
        (verification_ ? kVerificationBytes : 0);
  } while (size < std::ssize(pairs) && queries_left > 0 && bytes_left > 0);
  return size;
}

void CollectionMatcher::match(std::span<const ImagePair> pairs, const PairSink& sink) {
  validate_pairs(pairs, std::ssize(offsets_) - 1);
  if (pairs.empty()) return;
  std::atomic<Index> compared = 0;
  const auto start = [&](Index first) {
    return std::async(std::launch::async, [this, &compared, rest = pairs.subspan(first)] {
      const PhaseTimer timer(timings_.compute);
      return Batch(*this, compared).match(rest.first(batch_size(rest)));
    });
  };
  std::future<Found> next = start(0);
  for (Index first = 0; first < std::ssize(pairs);) {
    for (bool done = false; !done;) {
      done = next.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
      if (options_.progress) options_.progress(static_cast<double>(compared.exchange(0)));
    }
    const Found found = next.get();
    const Index end = first + std::ssize(found.offsets) - 1;
    if (end < std::ssize(pairs)) next = start(end);
    sink({first, found.offsets, found.matches, found.two_views});
    first = end;
  }
}

}  // namespace gpudist::cpu
