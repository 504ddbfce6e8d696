#include "io/matrices/stored_matrix.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "io/input_policy.hpp"

namespace gpudist::io {
namespace {

/// A block is turned while it is in the second-level cache.
constexpr Index kTransposeBytes = kMiB;
/// Wide rows get larger blocks, since each stored row of a block costs a system call.
constexpr Index kLeastTransposeRows = 256;

/// Turns a square of as many rows as 16 bytes have elements. Each round interleaves the rows of
/// its upper half with those of the lower, which moves one bit of the row number into the column.
template <class T, std::size_t... kLane>
void transpose_square(const std::uint8_t* in, Index in_stride, std::uint8_t* out, Index out_stride,
                      std::index_sequence<kLane...> /*lanes*/) {
  constexpr Index kSide = sizeof...(kLane);
  using Lanes [[gnu::vector_size(16)]] = T;
  struct Row {
    Lanes lanes;
  };
  std::array<Row, kSide> rows;
  (std::memcpy(&rows[kLane], in + kLane * in_stride, sizeof(Row)), ...);
#pragma GCC unroll 4
  for (Index moved = 1; moved < kSide; moved *= 2) {
    const std::array<Row, kSide> old = rows;
#pragma GCC unroll 8
    for (Index i = 0; i < kSide / 2; ++i) {
      const Lanes upper = old[i].lanes;
      const Lanes lower = old[i + kSide / 2].lanes;
      rows[2 * i] = {__builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kSide)...)};
      rows[2 * i + 1] = {
          __builtin_shufflevector(upper, lower, ((kSide + kLane) / 2 + kLane % 2 * kSide)...)};
    }
  }
  (std::memcpy(out + kLane * out_stride, &rows[kLane], sizeof(Row)), ...);
}

template <class T>
void transpose_block(const std::uint8_t* in, Index rows, Index columns, std::uint8_t* out) {
  constexpr Index kSize = kBytesOf<T>;
  constexpr Index kSide = 16 / kSize;
  constexpr Index kTile = 64;
  const auto from = [&](Index row, Index column) { return in + (row * columns + column) * kSize; };
  const auto to = [&](Index row, Index column) { return out + (column * rows + row) * kSize; };
  for (Index first = 0; first < columns; first += kTile) {
    const Index end = std::min(first + kTile, columns);
    const Index square_rows = end - first == kTile ? rows / kSide * kSide : 0;
    for (Index row = 0; row < square_rows; row += kSide) {
      for (Index column = first; column < end; column += kSide) {
        transpose_square<T>(from(row, column), columns * kSize, to(row, column), rows * kSize,
                            std::make_index_sequence<kSide>());
      }
    }
    for (Index row = square_rows; row < rows; ++row) {
      for (Index column = first; column < end; ++column) {
        std::memcpy(to(row, column), from(row, column), kSize);
      }
    }
  }
}

void read_columns(const StoredMatrix& stored, Index first, Index count, std::uint8_t* out) {
  const Index size = bytes_of(stored.type);
  const Index height = stored.shape[0];
  const auto turn = size == 1   ? transpose_block<std::uint8_t>
                    : size == 2 ? transpose_block<std::uint16_t>
                    : size == 4 ? transpose_block<std::uint32_t>
                                : transpose_block<std::uint64_t>;
  const Index step =
      std::min(count, std::max(kLeastTransposeRows, kTransposeBytes / (height * size)));
  std::vector<std::uint8_t> block(step * height * size);
  for (Index done = 0; done < count; done += step) {
    const Index width = std::min(step, count - done);
    stored.read({0, height, first + done, width}, block.data());
    turn(block.data(), height, width, out + done * height * size);
  }
}

}  // namespace

ByteReader bytes_from(const InputFile& file, Index start) {
  return [file, start](Index offset, Index count, std::uint8_t* out) {
    read_exactly(file.descriptor(), start + offset, count, out, file.name);
  };
}

void read_from_bytes(StoredMatrix& matrix, ByteReader read) {
  const Index size = bytes_of(matrix.type);
  const Index width = matrix.shape.size() == 2 ? matrix.shape[1] : 1;
  matrix.is_concurrent = true;
  matrix.read = [size, width, bytes = std::move(read)](const Rectangle& part, std::uint8_t* out) {
    const Index start = (part.first_row * width + part.first_column) * size;
    const Index length = part.columns * size;
    if (part.columns == width) return bytes(start, part.rows * length, out);
    for (Index row = 0; row < part.rows; ++row) {
      bytes(start + row * width * size, length, out + row * length);
    }
  };
}

MatrixSource as_rows(StoredMatrix stored, bool transpose) {
  if (stored.shape.empty() || stored.shape.size() > 2) {
    throw InputError(stored.name, " is not a matrix: its shape is ", shape_text(stored.shape),
                     "; save it with two axes, one item in each row");
  }
  const bool is_vector = stored.shape.size() == 1;
  const bool by_columns = transpose && !is_vector;
  const Index rows = stored.shape[by_columns ? 1 : 0];
  const Index columns = is_vector ? 1 : stored.shape[by_columns ? 0 : 1];
  if (std::min(rows, columns) == 0 && std::max(rows, columns) > kLongestEmptySide) {
    throw InputError(stored.name, " holds no values, but claims the shape ",
                     shape_text(stored.shape), "; check the step that wrote it");
  }
  MatrixSource matrix{stored.name,
                      stored.type,
                      columns,
                      {rows, columns * bytes_of(stored.type), {}, stored.is_concurrent},
                      is_vector};
  matrix.rows.read = [by_columns, columns, array = std::move(stored)](Index first, Index count,
                                                                      std::uint8_t* out) {
    if (count == 0 || columns == 0) return;
    if (by_columns) {
      read_columns(array, first, count, out);
    } else {
      array.read({first, count, 0, columns}, out);
    }
    if (array.type == ScalarType::boolean) {
      std::transform(out, out + count * columns, out, [](std::uint8_t byte) { return byte != 0; });
    }
  };
  return matrix;
}

}  // namespace gpudist::io
