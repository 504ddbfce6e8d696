#pragma once

#include "gpudist/cuda/runtime.hpp"
#include "gpudist/problems/registration/search.hpp"

namespace gpudist::cuda {

/// Queues a batch's votes, if it has rotations, and its climbs. All arrays are on the device.
void search(const registration::Batch& batch, registration::Trial* trials, const Stream& stream);

}  // namespace gpudist::cuda
