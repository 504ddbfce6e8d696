#include "kernels/neighbours/matches/searcher.hpp"

#include <algorithm>

namespace gpudist::cuda::matches {

using scan::kTileRows;

void Searcher::hold(Context::State& context, Code code, std::span<const Index> offsets,
                    DescriptorRows rows) {
  rows_ = rows.slice(offsets.front(), offsets.back() - offsets.front());
  images_.clear();
  positions_ = 0;
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
    const Index count = offsets[i + 1] - offsets[i];
    images_.push_back({rows.row(offsets[i]), static_cast<int>(count), positions_});
    positions_ += round_up(count, kTileRows);
  }
  device_images_ = context.stream.on_device(images_.data(), images(), image_buffer_);
  pack(context, code);
}

void Searcher::pack(Context::State& context, Code code) {
  frame_.fit({format_}, code, rows_, Frame::Use::keys, context.stream);
  packed_ = packed_buffer_.reserve(format_, code, positions_, scan::PackedBuffer::kAll);
  scan_ = scan::describe(kernel_, code, packed_.steps);
  scan::pack({frame_.coding(),
              format_.type,
              packed_,
              positions_,
              {},
              device_images_,
              static_cast<int>(images())},
             context.stream);
}

Index Searcher::search_bytes(Index queries, Index train_rows) const {
  const Index splits =
      divide_up(std::max(queries, train_rows), Index{scan::kMostSplitTiles} * kTileRows);
  return queries * splits * (kBytesOf<scan::KeyList> + 1) +
         round_up(queries, kTileRows) * (Index{packed_.steps} * scan::kStepBytes + 4);
}

Batch Searcher::scan(Context::State& context, std::vector<Search> searches,
                     const MatchSlots* slots) {
  // One lane merges a query's splits, and a short split is mostly overhead.
  constexpr Index kMostWantedSplits = 32;
  constexpr Index kShortestSplit = 2;
  constexpr Index kSettlersPerMultiprocessor = 32;
  Index blocks = 0;
  Index queries = 0;
  for (const Search& search : searches) {
    blocks += divide_up(search.queries, scan_.block_queries);
    queries += search.queries;
  }
  const Index multiprocessors = context.device.multiprocessors;
  const Index resident = scan_.blocks_per_multiprocessor * multiprocessors;
  const Index wanted_splits = std::clamp<Index>(resident / blocks, 1, kMostWantedSplits);

  Batch batch{.ranking = {format_},
              .coding = frame_.coding(),
              .images = device_images_,
              .scan = {packed_, packed_, frame_.coding().multiplier()},
              .search_count = static_cast<int>(searches.size())};
  batch.settler_queries = static_cast<int>(
      std::clamp<Index>(queries / (kSettlersPerMultiprocessor * multiprocessors), 1, 32));
  Index lists = 0;
  Index shares = 0;
  Index gathered = 0;
  for (Search& search : searches) {
    const Index tiles = divide_up(rows_of(search.train_image), kTileRows);
    search.split_tiles = static_cast<int>(
        std::clamp<Index>(divide_up(tiles, wanted_splits), kShortestSplit, scan::kMostSplitTiles));
    search.splits = static_cast<int>(divide_up(tiles, search.split_tiles));
    search.first_settler = batch.settlers;
    search.first_list = lists;
    search.first_gathered = gathered;
    batch.settlers += static_cast<int>(divide_up(search.queries, batch.settler_queries));
    lists += Index{search.queries} * search.splits;
    shares += divide_up(search.queries, scan_.block_queries) * search.splits;
    gathered += round_up(search.queries, kTileRows);
  }
  const Stream& stream = context.stream;
  batch.searches = stream.on_device(searches.data(), std::ssize(searches), searches_);
  batch.scan.lists = lists_.reserve<scan::KeyList>(lists);
  if (slots != nullptr) {
    batch.survivors = slots->survivors;
    batch.survivor_counts = slots->survivor_counts;
    batch.scan.query =
        gathered_.reserve(format_, batch.coding.code, gathered, scan::PackedBuffer::kNone);
  }
  auto* share_list = shares_.reserve<scan::Share>(shares);
  int* share_count = share_count_.reserve<int>(1);
  stream.fill_bytes(share_count, 0, 1);
  share_out(batch, scan_.block_queries, share_list, share_count, stream);
  batch.scan.share_list = share_list;
  batch.scan.share_count = share_count;
  scan_.list_groups(batch.scan, static_cast<int>(std::min(resident, shares)), stream);
  return batch;
}

}  // namespace gpudist::cuda::matches
