#pragma once

#include "kernels/runtime/resources.hpp"
#include "fusion/registration/search.hpp"

namespace gpudist::cuda {

/// Queues a batch's votes, if it has rotations, and its climbs. All arrays are on the device.
void search(const registration::Batch& batch, registration::Trial* trials, const Stream& stream);

}  // namespace gpudist::cuda
