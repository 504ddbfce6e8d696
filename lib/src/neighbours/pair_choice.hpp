#pragma once

#include "gpudist/gpudist.hpp"
#include "io/collections/collection.hpp"

namespace gpudist {

/// The pairs that the job asks for. The images of `train` are numbered after those of `first`.
PairList choose_pairs(const Featmatch& job, const Context& context, const io::Collection& first,
                      const std::optional<io::Collection>& train);

}  // namespace gpudist
