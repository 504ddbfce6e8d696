// The training rows are packed in a shuffled order, so that their first tiles are a fair sample.
// Scans of ever larger samples *guess* a bar for each query that a few more than k rows reach. One
// scan of all rows then lists those, and settling measures them. The rare query whose guess was too
// high, or whose candidates did not fit, is searched again under the bar that its list proves.

#include "kernels/neighbours/nearest/searcher.hpp"

#include <algorithm>
#include <deque>
#include <numbers>
#include <numeric>

#include "kernels/neighbours/nearest/settle.hpp"
#include "kernels/neighbours/scan/packer.hpp"

namespace gpudist::cuda::nearest {
namespace {

using scan::kTileRows;

constexpr Index kLongestChunk = 16 * kMiB;
/// Measuring a row takes as long as halves add to the products of this many.
constexpr Index kProductsPerMeasure = 1900;

/// A chunk of training rows.
struct Packed {
  scan::DeviceFrame frame;
  scan::PackedBuffer buffer;
  scan::PackedRows rows;
  std::optional<Kernel> kernel;  ///< that they were packed for
};

struct Kept {
  Packed train;
  scan::PackedBuffer queries;
  Buffer weights, lists, sieves, bars, tally;
  std::array<Buffer, 2> unfinished;
};

struct Memo {
  std::deque<Packed> chunks;
};

/// A scan of the first rows, of which `rank` are wanted.
struct Stage {
  Index rows, rank;
};

/// From the smallest sample to all rows. A sample's rank is so high that the next stage has fewer
/// than its own above that level for one query in a million.
std::vector<Stage> plan_stages(Index rows, Index k) {
  constexpr Index kGrowth = 16;
  std::vector<Stage> stages{{rows, k}};
  while (stages.back().rows > std::max(Index{2} * kTileRows, 5 * stages.back().rank)) {
    const auto [all, rank] = stages.back();
    const Index sample = round_up(all / kGrowth, kTileRows);
    const double mean = static_cast<double>(rank * sample) / static_cast<double>(all);
    stages.push_back({sample, static_cast<Index>(mean + 4.5 * std::sqrt(mean) + 4)});
  }
  std::ranges::reverse(stages);
  return stages;
}

/// With steps of the golden ratio, any stretch of positions spreads evenly over the rows.
int shuffling_stride(Index rows) {
  auto stride = static_cast<Index>(static_cast<double>(rows) / std::numbers::phi) | 1;
  while (std::gcd(stride, rows) != 1) ++stride;
  return static_cast<int>(stride);
}

class Searcher {
 public:
  Searcher(Context::State& context, const RankedSearch& search, const Options& options)
      : context_(context),
        stream_(context.stream),
        kept_(context.keep<Kept>()),
        search_(search),
        format_(search.ranking.format),
        kernel_(scan::choose_kernel(context.device, options)),
        k_(search.nearest.columns) {
    const Index row_bytes = scan::packed_bytes_per_row(format_);
    const Index longest = search.keeps_rows()
                              ? kLongestChunk
                              : std::clamp<Index>(options.scratch_bytes / 2 / (row_bytes + 8),
                                                  kTileRows, kLongestChunk);
    chunk_rows_ = divide_up(search.train.rows, divide_up(search.train.rows, longest));
    const Index positions = round_up(chunk_rows_, kTileRows);
    capacity_ = std::min(6 * k_ + 4 * kKiB, positions);
    const Index query_entries = capacity_ + capacity_ / 4;
    const Index queries = std::min(search.query.rows, kLongestChunk);
    batch_ = std::clamp<Index>(
        std::min(options.scratch_bytes / 2, kGiB + kGiB / 2) / (8 * query_entries + row_bytes + 32),
        1, queries);
    // Many short lists need more room to spare.
    entries_ = std::max(positions + scan::kSpareEntries,
                        batch_ * query_entries + std::min(options.scratch_bytes / 128, kMiB));
    code_ = scan::fastest_code(context.device, kernel_, format_);
    if (is_coarse(code_) && chunk_rows_ < k_ * kProductsPerMeasure / 4) code_ = Code::halves;

    round_ = {.ranking = search.ranking,
              .sieves = kept_.sieves.reserve<Sieve>(batch_),
              .bars = kept_.bars.reserve<Bars>(batch_),
              .tally = kept_.tally.reserve<Tally>(1)};
    round_.scan.sieves = round_.sieves;
    round_.scan.lists = kept_.lists.reserve<scan::Candidate>(entries_);
    if (search.ranking.weights != nullptr)
      round_.ranking.weights =
          stream_.on_device(search.ranking.weights, format_.columns, kept_.weights);
    for (Buffer& rows : kept_.unfinished) rows.reserve<int>(queries);
    kept_.queries.reserve(format_, code_, batch_, scan::PackedBuffer::kTerms);
    if (search.keeps_rows()) return;
    kept_.train.frame.reserve(format_);
    kept_.train.buffer.reserve(format_, code_, chunk_rows_, scan::PackedBuffer::kNone);
  }

  Kernel kernel() const { return kernel_; }

  void run() {
    for (Index first = 0; first < search_.train.rows; first += chunk_rows_) {
      const auto rows = static_cast<int>(std::min(chunk_rows_, search_.train.rows - first));
      round_.train = {
          .rows = search_.train.row(first), .count = rows, .stride = shuffling_stride(rows)};
      round_.first_train = search_.first_train + first;
      train_ = &kept_.train;
      if (search_.keeps_rows()) {
        std::deque<Packed>& chunks = search_.memo->keep<Memo>().chunks;
        chunks.resize(divide_up(search_.train.rows, chunk_rows_));
        train_ = &chunks[first / chunk_rows_];
      }
      if (search_.keeps_rows() && train_->kernel == kernel_) {
        use_packed();
      } else {
        pack_train();
      }
      for (Index query = 0; query < search_.query.rows; query += kLongestChunk) {
        search_chunk({query, std::min(kLongestChunk, search_.query.rows - query)});
      }
    }
  }

 private:
  /// Whether halves would leave fewer rows to measure.
  bool is_coarse(Code code) const { return code == Code::bytes && Frame::is_rounded(format_); }

  void pack_train() {
    const scan::Image& image = round_.train;
    train_->kernel.reset();
    train_->frame.fit(search_.ranking, code_, {image.rows, image.count, search_.train.columns},
                      Frame::Use::sieves, stream_);
    train_->rows = train_->buffer.reserve(format_, code_, image.count, scan::PackedBuffer::kNone);
    scan::pack({train_->frame.coding(), format_.type, train_->rows, image.count, image}, stream_);
    train_->kernel = kernel_;
    use_packed();
  }

  void use_packed() {
    round_.coding = train_->frame.coding();
    round_.scan.train = train_->rows;
    scan_ = scan::describe(kernel_, round_.coding.code, train_->rows.steps);
    round_.scan.block_queries = scan_.block_queries;
  }

  /// Changes to halves if that saves more measuring than it costs. The tally is of `done` queries,
  /// and `left` are still to come.
  void review(const Tally& tally, Index done, Index left) {
    const Index rows = round_.train.count;
    const Index stuck = tally.unfinished * capacity_;
    const Index wasted = static_cast<Index>(tally.measured) + 2 * stuck;
    const Index saved = stuck + (wasted / done - rows / kProductsPerMeasure) * left;
    if (!is_coarse(round_.coding.code) || saved <= rows) return;
    code_ = Code::halves;
    pack_train();
  }

  Tally read_tally() const {
    Tally tally;
    stream_.copy(&tally, round_.tally, 1);
    stream_.wait();
    return tally;
  }

  void search_chunk(Range queries) {
    const auto count = static_cast<int>(queries.count);
    round_.nearest = search_.nearest.slice(queries.first, count);
    round_.is_repeated = false;
    round_.unfinished = kept_.unfinished[0].reserve<int>(count);
    stream_.fill_bytes(round_.tally, 0, 1);
    const std::uint8_t* rows = search_.query.row(queries.first);
    const std::vector<Stage> stages = plan_stages(round_.train.count, k_);
    // Whole waves of blocks need no splits.
    const Index wave = Index{resident()} * scan_.block_queries;
    const Index batch = count > batch_ && batch_ > wave ? batch_ / wave * wave : batch_;
    int first = 0;
    if (is_coarse(round_.coding.code) && count > 8 * scan_.block_queries) {
      first = static_cast<int>(std::min<Index>(batch, 64));
      search_batch({.rows = rows, .count = first}, stages, capacity_);
      review(read_tally(), first, count - first);
    }
    for (int size = 0; first < count; first += size) {
      size = static_cast<int>(std::min<Index>(batch, count - first));
      search_batch({.rows = rows, .count = size, .first = first}, stages, capacity_);
    }

    Tally tally = read_tally();
    review(tally, count, 0);
    round_.is_repeated = true;
    const Index positions = round_up(round_.train.count, kTileRows);
    for (Index capacity = capacity_, turn = 1; tally.unfinished > 0; tally = read_tally(), ++turn) {
      capacity = std::min(8 * capacity, positions);
      const int* chosen = round_.unfinished;
      round_.unfinished = kept_.unfinished.at(turn % 2).reserve<int>(count);
      stream_.fill_bytes(round_.tally, 0, 1);
      const Index size = std::clamp<Index>(entries_ / (capacity + capacity / 4), 1, batch_);
      for (Index done = 0; done < tally.unfinished; done += size) {
        search_batch({.rows = rows,
                      .count = static_cast<int>(std::min(size, tally.unfinished - done)),
                      .chosen = chosen + done},
                     std::span(stages).last(1), capacity);
      }
    }
  }

  void search_batch(const scan::Image& queries, std::span<const Stage> stages, Index capacity) {
    round_.query = queries;
    round_.scan.queries = queries.count;
    round_.scan.query =
        kept_.queries.reserve(format_, round_.coding.code, batch_, scan::PackedBuffer::kTerms);
    scan::pack({.coding = round_.coding,
                .type = format_.type,
                .packed = round_.scan.query,
                .positions = queries.count,
                .only = queries,
                .are_only_queries = true},
               stream_);
    open_sieves(round_, stream_);
    for (const Stage& stage : stages) {
      plan_splits(divide_up(stage.rows, kTileRows), capacity);
      scan_.sieve(round_.scan, std::min(resident(), round_.scan.shares()), stream_);
      if (&stage == &stages.back()) break;
      raise_guesses(round_, static_cast<int>(stage.rank), &stage + 1 == &stages.back(), stream_);
    }
    settle(round_, stream_);
  }

  int resident() const { return scan_.blocks_per_multiprocessor * context_.device.multiprocessors; }

  /// The splits that end soonest, given that shares run in waves that fill the GPU.
  void plan_splits(Index tiles, Index capacity) {
    scan::SieveScan& scan = round_.scan;
    scan.tiles = static_cast<int>(tiles);
    Index best_time = INT64_MAX;
    for (Index wanted = 1; wanted <= std::min<Index>(tiles, kMostSplits); ++wanted) {
      const Index length = divide_up(tiles, wanted);
      const Index splits = divide_up(tiles, length);
      const Index time = divide_up(scan.blocks() * splits, resident()) * (length + 1);
      if (wanted > 1 && time >= best_time - best_time / 64) continue;
      const Index mean = divide_up(capacity * length, tiles);
      const Index spare = splits > 1 ? 2 * std::lround(std::sqrt(mean)) + 4 : 0;
      const Index room = std::min(mean + spare, length * kTileRows);
      if (wanted > 1 && scan.queries * splits * (room + scan::kSpareEntries) > entries_) break;
      best_time = time;
      scan.splits = static_cast<int>(splits);
      scan.split_tiles = static_cast<int>(length);
      scan.capacity = static_cast<int>(room);
    }
  }

  Context::State& context_;
  const Stream& stream_;
  Kept& kept_;
  RankedSearch search_;
  DescriptorFormat format_;
  Kernel kernel_;
  Index k_;
  Index chunk_rows_ = 0;
  Index capacity_ = 0;  ///< the candidates of a query, over all its lists
  Index batch_ = 0;
  Index entries_ = 0;  ///< of all lists
  Code code_ = Code::bytes;
  Packed* train_ = nullptr;
  scan::ScanKernel scan_;
  Round round_;
};

}  // namespace

Prepared prepare_scan(Context::State& context, const RankedSearch& search, const Options& options) {
  const auto searcher = std::make_shared<Searcher>(context, search, options);
  return {name(searcher->kernel()), [searcher] { searcher->run(); }};
}

}  // namespace gpudist::cuda::nearest
