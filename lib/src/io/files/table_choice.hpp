#pragma once

#include "gpudist/source.hpp"

namespace gpudist {

/// A name without its letter case and spacing.
std::string header_key(std::string_view name);

/// "a, b, c", cut short if there are many.
std::string listed(const std::vector<std::string>& names);

}  // namespace gpudist
