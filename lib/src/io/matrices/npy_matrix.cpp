#include <algorithm>
#include <utility>

#include "io/matrices/npy_header.hpp"
#include "io/matrices/stored_matrix.hpp"

namespace gpudist::io {

MatrixSource npy_matrix(const std::string& name, const NpyHeader& header, const ByteReader& read,
                        bool transpose) {
  StoredMatrix stored{name, header.type, header.shape};
  if (header.is_column_major && header.shape.size() == 2) std::ranges::reverse(stored.shape);
  read_from_bytes(stored, [read, header](Index offset, Index count, std::uint8_t* out) {
    read(header.data_offset + offset, count, out);
    if (!header.is_big_endian) return;
    const Index size = bytes_of(header.type);
    for (Index at = 0; at < count; at += size) std::reverse(out + at, out + at + size);
  });
  return as_rows(std::move(stored), transpose != header.is_column_major);
}

MatrixSource npy_matrix(const InputFile& file, const NpyHeader& header, bool transpose) {
  return npy_matrix(file.name, header, bytes_from(file, 0), transpose);
}

}  // namespace gpudist::io
