#pragma once

// Rows that may be data or not. Nothing here decides: each doubt ends in a refusal that names the
// option which settles it.

#include <span>

#include "io/csv/csv_sample.hpp"

namespace gpudist::io {

/// Whether the numbers of the first row could name the columns: 0, 1, 2, or years or wavelengths.
bool may_be_names(std::span<const SampleRow> rows);

[[noreturn]] void refuse_first_row(const InputFile& file, const SampleRow& row);

/// Refuses a row with a label such as Total. `others` is the slice of the rows without it.
void refuse_summary_row(const InputFile& file, const SampleRow& row, std::string_view others);

}  // namespace gpudist::io
