#pragma once

#include "gpudist/cpu/options.hpp"
#include "gpudist/problems/descriptors.hpp"

namespace gpudist::cpu {

/// A guess at the comparisons a second, good to a factor of two, for choosing a back end.
double estimated_rate(const DescriptorFormat& format);

}  // namespace gpudist::cpu
