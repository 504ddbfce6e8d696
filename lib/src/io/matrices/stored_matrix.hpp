#pragma once

// What the readers of the several formats share.

#include <cstdint>
#include <functional>
#include <string>

#include "io/matrices/matrix_source.hpp"

namespace gpudist::io {

struct Rectangle {
  Index first_row = 0;
  Index rows = 0;
  Index first_column = 0;
  Index columns = 0;
};

/// An array as it lies in its file, in row-major order.
struct StoredMatrix {
  std::string name;
  ScalarType type = ScalarType::uint8;
  Shape shape;
  /// Fills `out` densely, in this machine's byte order. A vector counts as one column.
  std::function<void(const Rectangle& part, std::uint8_t* out)> read;
  bool is_concurrent = false;
};

/// Fills `out` with `count` bytes from `offset` on.
using ByteReader = std::function<void(Index offset, Index count, std::uint8_t* out)>;

/// Counts offsets from the file's byte `start`.
ByteReader bytes_from(const InputFile& file, Index start);

/// Makes `matrix` read from elements that lie one after another. Any thread may call `read`.
void read_from_bytes(StoredMatrix& matrix, ByteReader read);

/// Refuses anything but one or two axes.
MatrixSource as_rows(StoredMatrix stored, bool transpose);

/// `read` gives the bytes of a whole .npy file.
MatrixSource npy_matrix(const std::string& name, const NpyHeader& header, const ByteReader& read,
                        bool transpose);

}  // namespace gpudist::io
