#include "runtime/rows.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "core/uninitialised.hpp"
#include "kernels/runtime/memory.hpp"

namespace gpudist {
namespace {

Index rows_in(Index bytes, const RowSource& source) {
  return divide_up(bytes, std::max<Index>(source.row_bytes, 1));
}

}  // namespace

RowSource rows_in_memory(RowBlock rows, const cuda::Context* gpu) {
  const auto read = [=](Index first, Index count, std::uint8_t* out) {
    if constexpr (cuda::kBuilt) {
      if (gpu != nullptr) return cuda::copy(*gpu, out, rows.row(first), count * rows.columns);
    }
    std::copy_n(rows.row(first), count * rows.columns, out);
  };
  return {rows.rows, rows.columns, read, true, rows.data, gpu};
}

RowSource row_range(const RowSource& source, Range range) {
  if (source.data != nullptr) {
    return rows_in_memory(
        {source.data + range.first * source.row_bytes, range.count, source.row_bytes}, source.gpu);
  }
  return source.derived(range.count, source.row_bytes,
                        [range, read = source.read](Index first, Index count, std::uint8_t* out) {
                          read(range.first + first, count, out);
                        });
}

RowSource chosen_rows(const RowSource& source, std::span<const Index> chosen) {
  // Reading through a shorter gap is cheaper than a new request.
  constexpr Index kLongestGap = 64 * kKiB;
  const Index row_bytes = source.row_bytes;
  const auto gather = [=](Index first, Index count, std::uint8_t* out) {
    for (const Index end = first + count; first < end;) {
      Index last = first;
      while (last + 1 < end && (chosen[last + 1] - chosen[last]) * row_bytes <= kLongestGap) ++last;
      for_each_step(source, {chosen[first], chosen[last] - chosen[first] + 1},
                    [&](Index start, RowBlock rows) {
                      for (; first <= last && chosen[first] < start + rows.rows; ++first) {
                        out = std::copy_n(rows.row(chosen[first] - start), row_bytes, out);
                      }
                    });
    }
  };
  return source.derived(std::ssize(chosen), row_bytes, gather);
}

RowSource joined_rows(std::vector<RowSource> parts) {
  RowSource all{0, parts[0].row_bytes, {}, std::ranges::all_of(parts, &RowSource::is_concurrent)};
  std::vector<Index> ends(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) ends[i] = all.rows += parts[i].rows;
  all.read = [sources = std::move(parts), ends](Index first, Index count, std::uint8_t* out) {
    for (Index i = std::ranges::upper_bound(ends, first) - ends.begin(); count > 0; ++i) {
      const RowSource& part = sources[i];
      const Index taken = std::min(ends[i] - first, count);
      if (taken > 0) part.read(first - (ends[i] - part.rows), taken, out);
      out += taken * part.row_bytes;
      first += taken;
      count -= taken;
    }
  };
  return all;
}

RowSource converted(const RowSource& source, Index row_bytes, RowConverter convert) {
  const auto read = [source, row_bytes, each = std::move(convert)](Index first, Index count,
                                                                   std::uint8_t* out) {
    for_each_step(source, {first, count}, [&](Index start, RowBlock rows) {
      for (Index i = 0; i < rows.rows; ++i)
        each(start + i, rows.row(i), out + (start - first + i) * row_bytes);
    });
  };
  return source.derived(source.rows, row_bytes, read);
}

RowSource watched(const RowSource& source, RowWatcher watch) {
  const auto read = [source, see = std::move(watch)](Index first, Index count, std::uint8_t* out) {
    source.read(first, count, out);
    see(first, {out, count, source.row_bytes});
  };
  return source.derived(source.rows, source.row_bytes, read);
}

void for_each_step(const RowSource& source, Range range, const RowWatcher& use) {
  // A source that one thread reads may use many itself, and needs work for them.
  const Index step = std::min(
      range.count, rows_in(source.is_concurrent ? kPieceBytes / 4 : 2 * kPieceBytes, source));
  Uninitialised<std::uint8_t> block(step * source.row_bytes);
  for (Index first = range.first; first < range.end(); first += step) {
    const Index rows = std::min(step, range.end() - first);
    source.read(first, rows, block.data());
    use(first, {block.data(), rows, source.row_bytes});
  }
}

void read_rows(const RowSource& source, Range range, std::uint8_t* out, int threads) {
  const Index length = source.is_concurrent ? rows_in(kPieceBytes, source) : range.count + 1;
  for_each_piece(range, length, threads, [&](Range piece) {
    source.read(piece.first, piece.count, out + (piece.first - range.first) * source.row_bytes);
  });
}

}  // namespace gpudist
