#include "runtime/driver.hpp"

#include <algorithm>
#include <future>
#include <vector>

#include "core/stopwatch.hpp"

namespace gpudist {

RowSource rows_in_memory(Block rows) {
  return {rows.rows, rows.columns, [rows](Index first, Index count, std::uint8_t* out) {
            std::copy_n(rows.row(first), count * rows.columns, out);
          }};
}

RowSource row_range(const RowSource& source, Index first, Index count) {
  return {count, source.row_bytes, [&source, first](Index offset, Index rows, std::uint8_t* out) {
            source.read(first + offset, rows, out);
          }};
}

RowSource chosen_rows(const RowSource& source, std::span<const Index> chosen, Index block_rows) {
  // Reading through a shorter gap is cheaper than a new request.
  constexpr Index kLongestGap = 64 * kKiB;
  const auto gather = [&source, chosen, block_rows](Index first, Index count, std::uint8_t* out) {
    std::vector<std::uint8_t> run;
    const Index end = first + count;
    while (first < end) {
      const Index start = chosen[first];
      Index last = first;
      while (last + 1 < end && chosen[last + 1] - start < block_rows &&
             (chosen[last + 1] - chosen[last]) * source.row_bytes <= kLongestGap) {
        ++last;
      }
      run.resize((chosen[last] - start + 1) * source.row_bytes);
      source.read(start, chosen[last] - start + 1, run.data());
      for (; first <= last; ++first) {
        out = std::copy_n(&run[(chosen[first] - start) * source.row_bytes], source.row_bytes, out);
      }
    }
  };
  return {std::ssize(chosen), source.row_bytes, gather};
}

Index staging_bytes(const RowSource& source, Index block_rows) {
  return std::min(source.rows, 2 * block_rows) * source.row_bytes;
}

void for_each_block(const RowSource& source, Index block_rows, std::span<std::uint8_t> staging,
                    double& read_seconds, const std::function<void(Block, Index first_row)>& use) {
  if (source.rows == 0) return;
  const auto read = [&](Index first) {
    const PhaseTimer timer(read_seconds);
    const Index count = std::min(block_rows, source.rows - first);
    std::uint8_t* slot = &staging[first % (2 * block_rows) * source.row_bytes];
    source.read(first, count, slot);
    return Block{slot, count, source.row_bytes};
  };
  Block block = read(0);
  for (Index first = 0; first < source.rows; first += block_rows) {
    std::future<Block> next;
    if (first + block_rows < source.rows) {
      next = std::async(std::launch::async, read, first + block_rows);
    }
    use(block, first);
    if (next.valid()) block = next.get();
  }
}

}  // namespace gpudist
