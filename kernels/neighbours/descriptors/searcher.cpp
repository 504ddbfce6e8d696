#include "kernels/neighbours/descriptors/searcher.hpp"

#include <algorithm>
#include <bit>

#include "gpudist/core/error.hpp"

namespace gpudist::cuda::descriptors {
namespace {

// No score of a column of bytes reaches this, which leaves 32 bits for 8,191 columns.
constexpr Index kByteScore = Index{1} << 18;

Code code_for(const DescriptorFormat& format, Kernel kernel) {
  if (format.metric == Metric::hamming) return kernel == Kernel::mma75 ? Code::bytes : Code::bits;
  const bool fits = !is_float(format.type) && format.columns * kByteScore < Index{1} << 31;
  return fits ? Code::bytes : Code::halves;
}

int steps_for(const DescriptorFormat& format, Code code) {
  Index bytes = code == Code::halves ? 2 * format.columns : format.columns;
  if (format.metric == Metric::hamming && code == Code::bytes) bytes *= 8;
  return static_cast<int>(divide_up(bytes, kStepBytes));
}

int score_shift(const DescriptorFormat& format, Code code) {
  if (code == Code::halves) return 0;
  const Index largest = format.columns * (format.metric == Metric::hamming ? 16 : kByteScore);
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest - 1)));
  return std::min(31 - bits, kGroupBits);
}

}  // namespace

bool can_run(const Device& device, Kernel kernel, const DescriptorFormat& format) {
  const Code code = code_for(format, kernel);
  if (kernel == Kernel::wgmma) {
    return device.capability == 90 && wgmma_steps(code, steps_for(format, code)) != 0;
  }
  return kernel == Kernel::mma75 || (kernel == Kernel::mma && device.capability >= 80);
}

Kernel choose_kernel(const Device& device, const Options& options, const DescriptorFormat& format) {
  if (options.kernel) {
    if (can_run(device, *options.kernel, format)) return *options.kernel;
    throw SystemError("the ", device.name, " cannot run this job, on ", format.columns,
                      " columns of ", name(format.type), ", with the ", name(*options.kernel),
                      " kernel");
  }
  if (can_run(device, Kernel::wgmma, format)) return Kernel::wgmma;
  // GPUs after Hopper only emulate 1-bit products.
  const bool is_emulated = format.metric == Metric::hamming && device.capability > 90;
  return device.capability >= 80 && !is_emulated ? Kernel::mma : Kernel::mma75;
}

Index packed_bytes_per_row(const DescriptorFormat& format) {
  const Code code = code_for(format, Kernel::mma75);
  const int steps = steps_for(format, code);
  return Index{std::max(steps, wgmma_steps(code, steps))} * kStepBytes + 4 + kBytesOf<RowTerms>;
}

void Searcher::hold(Context::State& context, const DescriptorFormat& format, Kernel kernel,
                    std::vector<Image> images, DescriptorRows sample, const double* root_weights) {
  images_ = std::move(images);
  Index rounds = 0;
  for (Image& image : images_) {
    image.first_round = static_cast<int>(rounds);
    rounds += divide_up(image.count, kRoundRows);
  }
  const Code code = code_for(format, kernel);
  packed_ = {format, code, steps_for(format, code), score_shift(format, code)};
  if (kernel == Kernel::wgmma) {
    packed_.steps = wgmma_steps(code, packed_.steps);
    kernel_ = wgmma_scan(code, packed_.steps);
  } else {
    kernel_ = kernel == Kernel::mma ? mma_scan(code) : mma75_scan(code);
  }
  packed_.images = context.stream.on_device(images_.data(), std::ssize(images_), image_buffer_);
  packed_.tiles = tiles_.reserve<std::uint8_t>(2 * rounds * packed_.tile_bytes());
  packed_.terms = terms_.reserve<RowTerms>(rounds * kRoundRows);
  packed_.frame = frame_.reserve<Frame>(1);
  packed_.centre = centre_.reserve<double>(format.columns);
  packed_.root_weights = root_weights;
  pack(packed_, static_cast<int>(images_.size()), rounds, sample, context.stream);
}

Index Searcher::list_bytes(Index queries, Index train_rows) {
  return queries * divide_up(train_rows, kMostSplitRows) * kBytesOf<KeyList>;
}

Batch Searcher::scan(Context::State& context, std::vector<Search> searches, const MatchSlots* slots,
                     Index least_splits) {
  // One lane merges a query's splits, and a short split is mostly overhead.
  constexpr Index kMostWantedSplits = 32;
  constexpr Index kShortestSplit = Index{4} * kRoundRows;
  constexpr Index kSettlersPerMultiprocessor = 32;
  Index unsplit_scanners = 0;
  Index queries = 0;
  for (const Search& search : searches) {
    unsplit_scanners += divide_up(search.queries, kernel_.scanner_queries);
    queries += search.queries;
  }
  const Index multiprocessors = context.device.multiprocessors;
  const Index filling_splits =
      std::clamp<Index>(kernel_.scanners_per_multiprocessor * multiprocessors / unsplit_scanners, 1,
                        kMostWantedSplits);
  const Index wanted_splits = std::max(filling_splits, least_splits);

  Batch batch{.packed = packed_, .search_count = static_cast<int>(searches.size())};
  batch.settler_queries = static_cast<int>(
      std::clamp<Index>(queries / (kSettlersPerMultiprocessor * multiprocessors), 1, 32));
  Index lists = 0;
  for (Search& search : searches) {
    const Index rows = rows_of(search.train_image);
    search.split_rows = static_cast<int>(std::clamp<Index>(
        round_up(divide_up(rows, wanted_splits), kRoundRows), kShortestSplit, kMostSplitRows));
    search.splits = static_cast<int>(divide_up(rows, search.split_rows));
    search.first_scanner = batch.scanners;
    search.first_settler = batch.settlers;
    search.first_list = lists;
    batch.scanners +=
        static_cast<int>(divide_up(search.queries, kernel_.scanner_queries)) * search.splits;
    batch.settlers += static_cast<int>(divide_up(search.queries, batch.settler_queries));
    lists += Index{search.queries} * search.splits;
  }
  batch.searches = context.stream.on_device(searches.data(), std::ssize(searches), searches_);
  batch.lists = lists_.reserve<KeyList>(lists);
  if (slots != nullptr) {
    batch.survivors = slots->survivors;
    batch.survivor_counts = slots->survivor_counts;
  }
  kernel_.launch(batch, context.stream);
  return batch;
}

void fold(Context::State& context, const DescriptorSearch& search, Index first_row,
          TwoMeasured* nearest, Kernel kernel, Index scratch_bytes) {
  // Chunks this long fill the GPU, and have few splits.
  constexpr Index kLongestChunk = 256 * kKiB;
  const auto& [format, query, train] = search;
  const Index row_bytes = 2 * packed_bytes_per_row(format) + Searcher::list_bytes(1, kLongestChunk);
  const Index chunk_rows = std::clamp<Index>(scratch_bytes / row_bytes, kRoundRows, kLongestChunk);
  auto& searcher = context.keep<Searcher>();
  for (Index q = 0; q < query.rows; q += chunk_rows) {
    const auto queries = static_cast<int>(std::min(chunk_rows, query.rows - q));
    for (Index t = 0; t < train.rows; t += chunk_rows) {
      const DescriptorRows rows = train.slice(t, std::min(chunk_rows, train.rows - t));
      searcher.hold(context, format, kernel,
                    {{query.row(q), queries}, {rows.data, static_cast<int>(rows.rows)}}, rows);
      const Batch batch =
          searcher.scan(context, {{.query_image = 0, .train_image = 1, .queries = queries}});
      settle_neighbours(batch, first_row + t, nearest + q, context.stream);
    }
  }
}

}  // namespace gpudist::cuda::descriptors
