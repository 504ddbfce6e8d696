#pragma once

#include "core/pair_list.hpp"
#include "io/collections/collection.hpp"

namespace gpudist::io {

/// Reads two image names from each line, and drops repeated and reversed pairs. With `train`, the
/// second name is one of its images, which are numbered after those of `images`.
PairList read_pairs(const Source& source, const Collection& images, const Collection* train);

/// The same for the sets of a collection, which are named by their numbers.
PairList read_set_pairs(const Source& source, const std::string& collection, Index sets);

}  // namespace gpudist::io
