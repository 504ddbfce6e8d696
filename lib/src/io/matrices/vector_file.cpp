#include "io/matrices/vector_file.hpp"

#include <cstring>
#include <utility>
#include <vector>

#include "core/scalars.hpp"
#include "io/matrices/stored_matrix.hpp"
#include "runtime/rows.hpp"

namespace gpudist::io {
namespace {

constexpr Index kCountBytes = 4;

Index count_at(const InputFile& file, Index offset) {
  std::uint32_t count = 0;
  read_exactly(file.descriptor(), offset, kCountBytes, &count, file.name);
  return count;
}

template <class... Parts>
[[noreturn]] void refuse(const InputFile& file, const Parts&... parts) {
  throw InputError(file.name, " is damaged, or not a ", vector_layout(file.name)->suffix,
                   " file: ", parts...);
}

StoredMatrix rows_with_widths(const InputFile& file, ScalarType type) {
  const Index width = count_at(file, 0);
  const Index size = bytes_of(type);
  const Index stride = kCountBytes + width * size;
  if (width == 0 || file.size % stride != 0) {
    refuse(file, "its ", counted(file.size, "byte"), " are not whole rows of ", width, " x ",
           name(type));
  }
  const auto read = [=](const Rectangle& part, std::uint8_t* out) {
    const Index step = std::min(part.rows, divide_up(kPieceBytes / 4, stride));
    std::vector<std::uint8_t> block(step * stride);
    for (Index done = 0; done < part.rows; done += step) {
      const Index first = part.first_row + done;
      const Index rows = std::min(step, part.rows - done);
      read_exactly(file.descriptor(), first * stride, rows * stride, block.data(), file.name);
      for (Index row = 0; row < rows; ++row, out += part.columns * size) {
        const std::uint8_t* in = block.data() + row * stride;
        if (const Index own = load<std::uint32_t>(in); own != width)
          refuse(file, "row ", first + row, " (from 0) has the width ", own, ", and row 0 ", width);
        std::memcpy(out, in + kCountBytes + part.first_column * size, part.columns * size);
      }
    }
  };
  return {file.name, type, {file.size / stride, width}, read, true};
}

StoredMatrix rows_after_shape(const InputFile& file, ScalarType type) {
  constexpr Index kStart = 2 * kCountBytes;
  StoredMatrix stored{file.name, type, {count_at(file, 0), count_at(file, kCountBytes)}};
  const Index row_bytes = stored.shape[1] * bytes_of(type);
  const Index bytes = file.size - kStart;
  if (row_bytes == 0 || bytes % row_bytes != 0) {
    refuse(file, "its ", counted(bytes, "byte"), " of data are not whole rows of ", stored.shape[1],
           " x ", name(type));
  }
  if (bytes / row_bytes != stored.shape[0]) {
    refuse(file, "it claims ", counted(stored.shape[0], "row"), " and holds ", bytes / row_bytes,
           "; if it was cut on purpose, write that number into its first four bytes");
  }
  read_from_bytes(stored, bytes_from(file, kStart));
  return stored;
}

}  // namespace

MatrixSource vector_matrix(const InputFile& file, bool transpose) {
  const VectorLayout layout = *vector_layout(file.name);
  return as_rows((layout.repeats_width() ? rows_with_widths : rows_after_shape)(file, layout.type),
                 transpose);
}

}  // namespace gpudist::io
