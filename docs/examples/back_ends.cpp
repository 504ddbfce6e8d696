// Calls on one back end, for inner loops.

#include <gpudist/cuda/lasso.hpp>

#include "gpudist/cpu/hamming.hpp"
#include "gpudist/cuda/hamming.hpp"

void search_both(const std::uint8_t* query_bytes, gpudist::Index queries,
                 const std::uint8_t* train_bytes, gpudist::Index rows) {
  const gpudist::HammingSearch search{{query_bytes, queries, 64}, {train_bytes, rows, 64}};
  std::vector<gpudist::TwoNearest> nearest(queries);
  gpudist::cpu::solve(search, nearest);
  if constexpr (gpudist::cuda::kBuilt) {
    gpudist::cuda::Context gpu;  // keeps its buffers between calls
    gpudist::cuda::solve(gpu, search, nearest);
  }
}

#if GPUDIST_HAS_CUDA
/// One proximal step on a layer in device memory, in place. It returns at once, so a NaN or
/// infinite weight shows only in the penalty.
void shrink(gpudist::cuda::Context& context, float* weights, double* penalty,
            struct CUstream_st* stream) {
  const gpudist::GroupLasso problem{.rows = 456,
                                    .columns = 4096,
                                    .groups = gpudist::Grouping::rows(),
                                    .lambda = 1e-4,
                                    .prox = true};
  gpudist::cuda::enqueue(context, problem, {weights}, {.penalty = penalty, .weights = weights},
                         stream);
}
#endif
