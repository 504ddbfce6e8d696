#pragma once

// Sources of rows that are made from others.

#include <span>

#include "gpudist/source.hpp"

namespace gpudist {

/// Rows as bytes, which `columns` counts.
using RowBlock = MatrixView<const std::uint8_t>;

/// `gpu` is set if they are in its memory.
RowSource rows_in_memory(RowBlock rows, const cuda::Context* gpu = nullptr);
RowSource row_range(const RowSource& source, Range range);
/// `chosen` is in ascending order, and must outlive the result.
RowSource chosen_rows(const RowSource& source, std::span<const Index> chosen);

/// Sources of equal rows, one after another. There is at least one.
RowSource joined_rows(std::vector<RowSource> parts);

using RowConverter = std::function<void(Index row, const std::uint8_t* in, std::uint8_t* out)>;
/// Each row of `source`, turned into one of `row_bytes` bytes.
RowSource converted(const RowSource& source, Index row_bytes, RowConverter convert);

using RowWatcher = std::function<void(Index first, RowBlock rows)>;
/// The same rows, which `watch` sees as they are read, perhaps on several threads.
RowSource watched(const RowSource& source, RowWatcher watch);

/// Hands over rows in order, on the calling thread, a few at a time.
void for_each_step(const RowSource& source, Range range, const RowWatcher& use);

/// Reads into host memory, on all threads if the source allows.
void read_rows(const RowSource& source, Range range, std::uint8_t* out, int threads);

/// What one thread reads at a time. Its checks and conversions then find it in the cache.
inline constexpr Index kPieceBytes = kMiB;

}  // namespace gpudist
