#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "lasso/output.hpp"

namespace gpudist {

/// The unsigned integer of a float type's size.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

/// Reorders the norms.
void write_report_row(const io::Tensor& tensor, const GroupResults& results, double zero_below,
                      io::CsvWriter& csv);

/// How many of `count` values are 0, or of a magnitude under `zero_below`.
Index count_zeros(ScalarType type, const void* values, Index count, double zero_below);

}  // namespace gpudist
