#include "kernels/neighbours/descriptors.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/stopwatch.hpp"
#include "kernels/neighbours/matches/searcher.hpp"

namespace gpudist::cuda {
namespace {

using matches::Search;
using matches::Searcher;

// Batches of this size keep the GPU busy for milliseconds.
constexpr Index kMostBatchQueries = kMiB;
constexpr Index kMostBatchPairs = 32 * kKiB;
constexpr Index kTrialQueries = 32 * kKiB;
/// Opening a group takes as long as halves add to this many comparisons.
constexpr double kComparisonsPerGroup = 6000;

/// A batch on its way.
struct Flight {
  Index first_pair = 0;
  std::span<const ImagePair> pairs;
  Buffer match_buffer;
  Buffer count_buffer{Buffer::Place::pinned_host};
  Match* matches = nullptr;  ///< on the device
  /// In pinned memory: the wasted groups, then the matches of each pair with rows on both sides.
  int* counts = nullptr;
  Buffer two_view_buffer{Buffer::Place::pinned_host};
  TwoView* two_views = nullptr;  ///< of the same pairs
  Event started;
  Event ended;
};

}  // namespace

class CollectionMatcher::State {
 public:
  State(Context context, const DescriptorFormat& format, const MatchRule& rule, Options options,
        Timings& timings)
      : context_(std::move(context)),
        format_(format),
        rule_(rule.under(format.metric)),
        options_(std::move(options)),
        kernel_(scan::choose_kernel(context_.device(), options_)),
        timings_(timings),
        code_(scan::fastest_code(context_.device(), kernel_, format)),
        searcher_(format, kernel_) {
    // Without a ratio every query needs its nearest row, among more than bytes can tell apart.
    if (is_coarse() && !rule.ratio) code_ = Code::halves;
    is_on_trial_ = is_coarse();
    timings.device = context_.device().name;
    timings.kernel = name(kernel_);
  }

  void hold(std::span<const Index> offsets, DescriptorRows rows) {
    validate_images(format_, offsets, rows);
    const auto active = context_.activate();
    Context::State& context = *active;
    const DescriptorRows resident = {context.stream.on_device(rows.data, rows.size(), rows_),
                                     rows.rows, rows.columns};
    const PhaseTimer timer(timings_.compute);
    searcher_.hold(context, code_, offsets, resident);
    offsets_.assign(offsets.begin(), offsets.end());
    context.stream.wait();
  }

  void verify_by(const Keypoint* keypoints, const Verification& options) {
    const auto active = context_.activate();
    keypoints_ = active->stream.on_device(keypoints, offsets_.back(), keypoint_buffer_);
    verification_ = options;
  }

  void match(std::span<const ImagePair> pairs, const PairSink& sink) {
    validate_pairs(pairs, searcher_.images());
    const auto active = context_.activate();
    Context::State& context = *active;
    // A sink that threw may have left a batch running.
    context.stream.wait();
    Flight* previous = nullptr;
    for (Index first = 0; first < std::ssize(pairs);) {
      Flight& flight = flights_.at(previous == flights_.data() ? 1 : 0);
      flight.first_pair = first;
      flight.pairs = pairs.subspan(first, batch_size(pairs.subspan(first)));
      launch(context, flight);
      if (previous != nullptr) deliver(context, *previous, sink);
      previous = &flight;
      if (is_on_trial_) deliver(context, *std::exchange(previous, nullptr), sink);
      first += std::ssize(flight.pairs);
    }
    if (previous != nullptr) deliver(context, *previous, sink);
  }

 private:
  bool is_coarse() const { return code_ == Code::bytes && Frame::is_rounded(format_); }

  bool has_work(ImagePair pair) const {
    return searcher_.rows_of(pair.a) > 0 && searcher_.rows_of(pair.b) > 0;
  }

  /// How many of the first pairs to match at once.
  Index batch_size(std::span<const ImagePair> pairs) const {
    constexpr Index kSlotBytes = 4 * kBytesOf<Match> + kBytesOf<matches::Survivor>;
    Index count = 0;
    Index queries = 0;
    Index bytes = 0;
    for (const ImagePair pair : pairs.first(std::min(std::ssize(pairs), kMostBatchPairs))) {
      const Index rows = searcher_.rows_of(pair.a);
      queries += rows;
      bytes += rows * kSlotBytes + searcher_.search_bytes(rows, searcher_.rows_of(pair.b));
      if (count > 0 && (queries > (is_on_trial_ ? kTrialQueries : kMostBatchQueries) ||
                        bytes > options_.scratch_bytes / 2))
        break;
      ++count;
    }
    return count;
  }

  void launch(Context::State& context, Flight& flight) {
    std::vector<Search> searches;
    Index slot_count = 0;
    for (const ImagePair pair : flight.pairs) {
      if (!has_work(pair)) continue;
      const auto queries = static_cast<int>(searcher_.rows_of(pair.a));
      searches.push_back({.query_image = pair.a,
                          .train_image = pair.b,
                          .queries = queries,
                          .first_slot = slot_count});
      slot_count += queries;
    }
    const Index count = std::ssize(searches);
    const matches::MatchSlots slots =
        timed(timings_.setup, [&] { return reserve(flight, slot_count, count); });

    const Stream& stream = context.stream;
    flight.started.record(stream);
    stream.fill_bytes(slots.wasted_groups, 0, 1 + 2 * count);
    if (count > 0) {
      settle(searcher_.scan(context, searches), slots, stream);
      if (rule_.mutual) {
        for (Search& search : searches) std::swap(search.query_image, search.train_image);
        settle(searcher_.scan(context, searches, &slots), slots, stream);
      }
      Match* kept = verification_ ? unverified_.reserve<Match>(slot_count) : flight.matches;
      matches::compact(slots.matches, slot_count, kept, compaction_, stream);
      if (verification_) verify(stream, flight, kept, slots.match_counts);
    }
    stream.copy(flight.counts, slots.wasted_groups, 1 + count);
    flight.ended.record(stream);
  }

  void verify(const Stream& stream, Flight& flight, const Match* kept, const int* counts) {
    std::vector<std::array<const Keypoint*, 2>> keypoints;
    for (const ImagePair pair : flight.pairs) {
      if (has_work(pair))
        keypoints.push_back({keypoints_ + offsets_[pair.a], keypoints_ + offsets_[pair.b]});
    }
    const Index pairs = std::ssize(keypoints);
    auto* two_views = two_views_.reserve<TwoView>(pairs);
    flight.two_views = flight.two_view_buffer.reserve<TwoView>(pairs);
    matches::verify(
        {verification_.value(), stream.on_device(keypoints.data(), pairs, pair_keypoints_), counts,
         kept, flight.matches, two_views},
        pairs, stream);
    stream.copy(flight.two_views, two_views, pairs);
  }

  matches::MatchSlots reserve(Flight& flight, Index slots, Index searches) {
    flight.matches = flight.match_buffer.reserve<Match>(slots);
    flight.counts = flight.count_buffer.reserve<int>(1 + searches);
    int* counts = counts_.reserve<int>(1 + 2 * searches) + 1;
    return {.rule = rule_,
            .matches = slots_.reserve<Match>(slots),
            .match_counts = counts,
            .survivors = rule_.mutual ? survivors_.reserve<matches::Survivor>(slots) : nullptr,
            .survivor_counts = counts + searches,
            .wasted_groups = counts - 1};
  }

  /// Runs beside the next batch.
  std::span<const Match> download(const Match* matches, Index count) {
    const PhaseTimer timer(timings_.download);
    // Growing pinned memory waits for the GPU, so it grows in few steps.
    const auto room = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(count)));
    auto* downloaded = staging_.reserve<Match>(room);
    downloads_.copy(downloaded, matches, count);
    downloads_.wait();
    return {downloaded, static_cast<std::size_t>(count)};
  }

  void deliver(Context::State& context, const Flight& flight, const PairSink& sink) {
    timings_.compute += flight.ended.seconds_since(flight.started);
    std::vector<Index> offsets{0};
    const int* count = flight.counts + 1;
    std::vector<TwoView> two_views;
    const TwoView* two_view = flight.two_views;
    double comparisons = 0;
    for (const ImagePair pair : flight.pairs) {
      if (verification_) two_views.push_back(has_work(pair) ? *two_view++ : TwoView{});
      offsets.push_back(offsets.back() + (has_work(pair) ? *count++ : 0));
      comparisons += static_cast<double>(searcher_.rows_of(pair.a) * searcher_.rows_of(pair.b));
    }
    is_on_trial_ = is_on_trial_ && comparisons == 0;
    if (is_coarse() && flight.counts[0] * kComparisonsPerGroup > comparisons) {
      const PhaseTimer timer(timings_.compute);
      searcher_.pack(context, code_ = Code::halves);
    }
    sink({flight.first_pair, offsets, download(flight.matches, offsets.back()), two_views});
    if (options_.progress) options_.progress(comparisons);
  }

  Context context_;
  DescriptorFormat format_;
  MatchRule rule_;
  Options options_;
  Kernel kernel_;
  Timings& timings_;
  Code code_;
  bool is_on_trial_ = false;  ///< rounded bytes have yet to show that they suit the images
  Searcher searcher_;
  Stream downloads_;
  Buffer staging_{Buffer::Place::pinned_host};
  Buffer rows_;
  Buffer slots_;
  Buffer survivors_;
  Buffer counts_;
  Buffer compaction_;
  std::array<Flight, 2> flights_;
  std::vector<Index> offsets_{0};
  std::optional<Verification> verification_;
  const Keypoint* keypoints_ = nullptr;
  Buffer keypoint_buffer_, pair_keypoints_, unverified_, two_views_;
};

CollectionMatcher::CollectionMatcher(Context& context, const DescriptorFormat& format,
                                     const MatchRule& rule, Options options, Timings& timings) {
  validate(format, rule);
  const PhaseTimer timer(timings.setup);
  const auto active = context.activate();
  state_ = std::make_shared<State>(context, format, rule, std::move(options), timings);
}

Index CollectionMatcher::bytes_per_row(const DescriptorFormat& format) {
  return format.row_bytes() + 2 * scan::packed_bytes_per_row(format);
}

void CollectionMatcher::hold(std::span<const Index> offsets, DescriptorRows rows) {
  state_->hold(offsets, rows);
}

void CollectionMatcher::verify_by(const Keypoint* keypoints, const Verification& options) {
  state_->verify_by(keypoints, options);
}

void CollectionMatcher::match(std::span<const ImagePair> pairs, const PairSink& sink) {
  state_->match(pairs, sink);
}

}  // namespace gpudist::cuda
