#pragma once

#include <vector>

#include "io/matrices/matrix_source.hpp"

namespace gpudist::io {

/// One number for each column of `rows`, from a row or a column. Those that have names, in a
/// header or in a column of labels, go to the columns of those names.
std::vector<double> read_weights(Source source, const MatrixSource& rows);

}  // namespace gpudist::io
