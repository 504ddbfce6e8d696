#include <algorithm>
#include <utility>

#include "io/matrices/npy_header.hpp"
#include "io/matrices/stored_matrix.hpp"

namespace gpudist::io {

MatrixSource npy_matrix(const InputFile& file, const NpyHeader& header, bool transpose) {
  StoredMatrix stored{file.name, header.type, header.shape};
  if (header.is_column_major && header.shape.size() == 2) std::ranges::reverse(stored.shape);
  read_from_bytes(stored, [file, header](Index offset, Index count, std::uint8_t* out) {
    read_exactly(file.descriptor(), header.data_offset + offset, count, out, file.name);
    if (!header.is_big_endian) return;
    const Index size = bytes_of(header.type);
    for (Index at = 0; at < count; at += size) std::reverse(out + at, out + at + size);
  });
  return as_rows(std::move(stored), transpose != header.is_column_major);
}

}  // namespace gpudist::io
