#pragma once

// Which image names other programs' match files can hold.

#include <string>

#include "io/collections/match_layouts.hpp"

namespace gpudist::io {

/// The name of an image's group in hloc's match file.
std::string hloc_key(std::string name);

// Each throws InputError naming the first paired image that its layout cannot hold.
void check_colmap_names(const MatchSubject& subject);
void check_hloc_names(const MatchSubject& subject);
void check_imc_names(const MatchSubject& subject);

}  // namespace gpudist::io
