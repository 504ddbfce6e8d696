#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "gpudist/core/types.hpp"

namespace gpudist {

using Block = MatrixView<const std::uint8_t>;

// Each of these refers to its arguments, which must outlive it.
RowSource rows_in_memory(Block rows);
RowSource row_range(const RowSource& source, Index first, Index count);
/// `chosen` is in ascending order. Neighbouring rows are read together, `block_rows` at most.
RowSource chosen_rows(const RowSource& source, std::span<const Index> chosen, Index block_rows);

/// The staging memory that for_each_block needs.
Index staging_bytes(const RowSource& source, Index block_rows);

/// Hands over the blocks of `source` in order, each while another thread reads the next. Adds the
/// time spent reading to `read_seconds`.
void for_each_block(const RowSource& source, Index block_rows, std::span<std::uint8_t> staging,
                    double& read_seconds, const std::function<void(Block, Index first_row)>& use);

}  // namespace gpudist
