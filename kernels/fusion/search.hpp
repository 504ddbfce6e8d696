#pragma once

#include "fusion/registration/search.hpp"
#include "kernels/runtime/resources.hpp"

namespace gpudist::cuda {

/// Queues a batch's votes, if it has rotations, and its climbs. All arrays are on the device.
void search(const registration::Batch& batch, registration::Trial* trials, const Stream& stream);

}  // namespace gpudist::cuda
