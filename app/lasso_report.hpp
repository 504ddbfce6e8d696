#pragma once

#include <string>
#include <vector>

#include "lasso_output.hpp"

namespace gpudist::app {

std::vector<std::string> report_header();

/// Reorders the norms.
void write_report_row(const io::Tensor& tensor, const GroupResults& results, double zero_below,
                      io::CsvWriter& csv);

/// How many of `count` values are 0, or of a magnitude under `zero_below`.
Index count_zeros(ScalarType type, const void* values, Index count, double zero_below);

}  // namespace gpudist::app
