#include "io/matrices/converted_rows.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace gpudist::io {

RowSource converted(const RowSource& source, Index row_bytes, RowConverter convert_row) {
  return {source.rows, row_bytes,
          [source, row_bytes, convert = std::move(convert_row)](Index first, Index count,
                                                                std::uint8_t* out) {
            const Index step = std::min(count, divide_up(kMiB, source.row_bytes));
            std::vector<std::uint8_t> block(step * source.row_bytes);
            for (Index done = 0; done < count; done += step) {
              const Index rows = std::min(step, count - done);
              source.read(first + done, rows, block.data());
              for (Index row = 0; row < rows; ++row) {
                convert(first + done + row, block.data() + row * source.row_bytes,
                        out + (done + row) * row_bytes);
              }
            }
          }};
}

}  // namespace gpudist::io
