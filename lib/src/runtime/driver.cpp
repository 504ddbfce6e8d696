#include "runtime/driver.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "kernels/runtime/memory.hpp"

namespace gpudist {
namespace {

/// Pinning takes time, and more than this is no faster.
Index pinned_bytes(const BackEnd& back_end) {
  return std::min(back_end.memory_limit() / 16, 32 * kMiB);
}

/// Each thread may take another piece to convert its rows.
int reading_threads(const BackEnd& back_end) {
  return static_cast<int>(
      std::clamp<Index>(back_end.memory_limit() / 16 / kPieceBytes, 1, back_end.threads()));
}

}  // namespace

void copy(const BackEnd& back_end, void* to, const void* from, Index bytes, double& seconds) {
  const PhaseTimer timer(seconds);
  if constexpr (cuda::kBuilt) cuda::copy(*back_end.gpu(), to, from, bytes);
}

BlockReader::BlockReader(BackEnd& back_end, RowSource source, Index block_rows)
    : back_end_(back_end), source_(std::move(source)), block_rows_(block_rows) {}

bool BlockReader::is_in_place() const {
  return source_.data != nullptr && source_.gpu == back_end_.gpu();
}

void BlockReader::reserve(std::size_t slot) {
  if (!slots_.at(slot)) slots_.at(slot) = back_end_.allocate(block_rows_ * source_.row_bytes);
  if constexpr (cuda::kBuilt) {
    if (back_end_.gpu() == nullptr) return;
    const PhaseTimer timer(back_end_.timings().setup);
    const Index room = std::min(pinned_bytes(back_end_), block_rows_ * source_.row_bytes);
    piece_rows_ = std::max<Index>(
        (source_.is_concurrent ? std::min(room, 2 * kPieceBytes) : room) / source_.row_bytes, 1);
    ring_pieces_ =
        static_cast<int>(std::clamp<Index>(room / (piece_rows_ * source_.row_bytes), 1,
                                           source_.is_concurrent ? reading_threads(back_end_) : 1));
    ring_ = pinned(*back_end_.gpu(), cuda::Direction::up,
                   ring_pieces_ * piece_rows_ * source_.row_bytes);
  }
}

Timings BlockReader::fill(std::size_t slot, Range rows) const {
  const Stopwatch reading;
  std::uint8_t* to = slots_.at(slot).get();
  if (back_end_.gpu() == nullptr) {
    read_rows(source_, rows, to, reading_threads(back_end_));
    return {.read = reading.seconds()};
  }
  const Index row_bytes = source_.row_bytes;
  std::vector<double> uploads(ring_pieces_);
  for_each_piece(rows, piece_rows_, ring_pieces_, [&](Range piece) {
    std::uint8_t* own = ring_ + worker_number() * piece_rows_ * row_bytes;
    source_.read(piece.first, piece.count, own);
    copy(back_end_, to + (piece.first - rows.first) * row_bytes, own, piece.count * row_bytes,
         uploads[worker_number()]);
  });
  return {.read = reading.seconds(), .upload = std::ranges::max(uploads)};
}

void BlockReader::add(const Timings& filled) {
  back_end_.timings().read += filled.read;
  back_end_.timings().upload += filled.upload;
}

RowBlock BlockReader::load(Range rows) {
  const Index row_bytes = source_.row_bytes;
  if (is_in_place()) return {source_.data + rows.first * row_bytes, rows.count, row_bytes};
  if (held_ != rows.first && rows.count > 0) {
    reserve(0);
    add(fill(0, rows));
    held_ = rows.first;
  }
  return {slots_[0].get(), rows.count, row_bytes};
}

void BlockReader::for_each(Index start, const RowWatcher& use) {
  const auto block_at = [&](Index first) {
    return Range{first, std::min(block_rows_, source_.rows - first)};
  };
  for (Index first = start - start % block_rows_; first < source_.rows; first += block_rows_) {
    const RowBlock block = load(block_at(first));
    const Range next = block_at(first + block_rows_);
    std::future<Timings> filling;
    if (next.count > 0 && !is_in_place()) {
      reserve(1);
      filling = std::async(std::launch::async, &BlockReader::fill, this, 1, next);
    }
    use(first, block);
    if (!filling.valid()) continue;
    add(filling.get());
    std::swap(slots_[0], slots_[1]);
    held_ = next.first;
  }
}

Driver::Sizes Driver::plan(const BackEnd& back_end, const Job& job) {
  // Larger ones are no faster, and they delay the first results.
  const Index largest_pass = back_end.gpu() != nullptr ? kGiB : 256 * kMiB;
  const Index row_bytes = job.query.row_bytes;
  const Index largest_block =
      std::max(back_end.gpu() != nullptr ? kGiB : 16 * kMiB, job.block_rows * row_bytes);
  const Index query_bytes = row_bytes + job.result_bytes;
  // Besides two blocks, the ring and the readers' conversions take about a third.
  const Index least = query_bytes + 3 * row_bytes;
  const Index budget = back_end.memory_limit() / 4 * 3 / job.parts;
  if (budget < least) {
    throw InputError("a memory limit of ", size_text(back_end.memory_limit()),
                     " is too small for one query and its results; allow at least ",
                     divide_up((least + 1) * job.parts * 4 / 3 + 4, kKiB), "K");
  }
  const Index for_blocks = std::clamp(budget / 2, 3 * row_bytes, budget - query_bytes);
  Index pass =
      std::max<Index>(1, std::min({std::min(budget - for_blocks, largest_pass) / query_bytes,
                                   job.queries.count, job.longest_pass}));
  // Rows that every pass needs are read once if they fit. Then short passes cost nothing.
  if (job.train.rows * row_bytes <= for_blocks / 3 * 2)
    pass = std::min(pass, std::max(divide_up(job.query.rows, back_end.fewest_calls()), 32 * kKiB));
  const bool are_held = job.train.data != nullptr && job.train.gpu == back_end.gpu();
  const Index block_bytes =
      are_held || (pass < job.queries.count && job.train.rows * row_bytes <= for_blocks / 3 * 2)
          ? for_blocks / 3 * 2
          : std::min(for_blocks / 3, largest_block);
  const Index blocks =
      std::max<Index>(1, divide_up(job.train.rows, std::max<Index>(block_bytes / row_bytes, 1)));
  return {pass, std::max<Index>(1, divide_up(job.train.rows, blocks))};
}

Driver::Driver(BackEnd& back_end, const Job& job)
    : queries_(job.queries),
      sizes_(plan(back_end, job)),
      query_(back_end, job.query, sizes_.pass_queries),
      train_(back_end, job.train, sizes_.block_rows) {
  back_end.limit_scratch(back_end.memory_limit() / 4);
}

void Driver::for_each_pass(const RowWatcher& use) {
  for (Index first = queries_.first; first < queries_.end(); first += pass_queries()) {
    use(first, query_.load({first, std::min(pass_queries(), queries_.end() - first)}));
  }
}

std::shared_ptr<std::uint8_t> hold(BackEnd& back_end, const RowSource& source) {
  BlockReader reader(back_end, source, std::max<Index>(source.rows, 1));
  reader.reserve(0);
  if (source.gpu != nullptr && reader.is_in_place()) {
    copy(back_end, reader.slots_[0].get(), source.data, source.rows * source.row_bytes,
         back_end.timings().upload);
  } else {
    reader.add(reader.fill(0, {0, source.rows}));
  }
  return reader.slots_[0];
}

void change_on(BackEnd& back_end, std::span<std::byte> values,
               const std::function<void(void*)>& change) {
  if (back_end.gpu() == nullptr) return change(values.data());
  const auto resident = back_end.allocate(std::ssize(values));
  copy(back_end, resident.get(), values.data(), std::ssize(values), back_end.timings().upload);
  change(resident.get());
  copy(back_end, values.data(), resident.get(), std::ssize(values), back_end.timings().download);
}

Download downloader(BackEnd& back_end, Index rows, Index row_bytes) {
  const Index step = std::max<Index>(
      1, std::min(rows, pinned_bytes(back_end) / 4 / std::max<Index>(row_bytes, 1)));
  std::uint8_t* staging = nullptr;
  if constexpr (cuda::kBuilt) {
    const PhaseTimer timer(back_end.timings().setup);
    if (back_end.gpu() != nullptr)
      staging = pinned(*back_end.gpu(), cuda::Direction::down, step * row_bytes);
  }
  return [&back_end, step, staging](RowBlock block, double& seconds, const RowWatcher& use) {
    for (Index first = 0; first < block.rows; first += step) {
      RowBlock piece = block.slice(first, std::min(step, block.rows - first));
      if (staging != nullptr)
        copy(back_end, staging, std::exchange(piece.data, staging), piece.size(), seconds);
      use(first, piece);
    }
  };
}

}  // namespace gpudist
