#pragma once

// Neighbours under a plain squared difference or a negated product, from the tensor cores' scan of
// descriptors. The scan's *measure* is the plan's only reduction, negated if it is a product.

#include "kernels/neighbours/descriptors/search.hpp"
#include "kernels/runtime/context_state.hpp"
#include "neighbours/distances.hpp"

namespace gpudist::cuda::distances {

bool suits_shortlist(const metrics::Plan& plan);

/// Queues a search whose arrays are all on the device. Returns the kernel that scans.
Kernel search_shortlists(Context::State& context, const KnnBlock& problem, const Options& options);

/// One operation on the way from a measure to a distance: negate, sqrt, multiply or divide. Taken
/// together, they never turn a larger measure into a smaller distance.
struct Step {
  metrics::Op op = metrics::Op::negate;
  double operand = 0;
};

/// What settling needs besides the scan's lists, on the device.
struct Settlement {
  const Step* steps = nullptr;
  int step_count = 0;
  const double* weights = nullptr;  ///< null if all are 1
  double underflow = 0;             ///< the most that weighted terms can lose by it
  double euclidean_scale = 0;       ///< Plain::scale if sums may need rescaled_norm(), else 0
  Index first_train = 0;
  MatrixView<Neighbour> nearest;
};

/// Merges the neighbours of a batch's only search into its queries' lists.
void settle(const descriptors::Batch& batch, const Settlement& settlement, const Stream& stream);

}  // namespace gpudist::cuda::distances
