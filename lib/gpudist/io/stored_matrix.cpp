#include "gpudist/io/stored_matrix.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace gpudist::io {
namespace {

/// A block is turned while it is in the second-level cache.
constexpr Index kTransposeBytes = kMiB;
/// Wide rows get larger blocks, since each stored row of a block costs a system call.
constexpr Index kLeastTransposeRows = 256;

template <Index kSize>
void transpose_block(const std::uint8_t* in, Index rows, Index columns, std::uint8_t* out) {
  constexpr Index kTile = 64;
  for (Index first = 0; first < columns; first += kTile) {
    for (Index row = 0; row < rows; ++row) {
      for (Index column = first; column < std::min(first + kTile, columns); ++column) {
        std::memcpy(out + (column * rows + row) * kSize, in + (row * columns + column) * kSize,
                    kSize);
      }
    }
  }
}

void read_columns(const StoredMatrix& stored, Index first, Index count, std::uint8_t* out) {
  const Index size = bytes_of(stored.type);
  const Index height = stored.shape[0];
  const auto turn = size == 1   ? transpose_block<1>
                    : size == 2 ? transpose_block<2>
                    : size == 4 ? transpose_block<4>
                                : transpose_block<8>;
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

void read_from_bytes(StoredMatrix& matrix, ByteReader read) {
  const Index size = bytes_of(matrix.type);
  const Index width = matrix.shape.size() == 2 ? matrix.shape[1] : 1;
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
  MatrixSource matrix{
      stored.name, stored.type, columns, {rows, columns * bytes_of(stored.type)}, is_vector};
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
