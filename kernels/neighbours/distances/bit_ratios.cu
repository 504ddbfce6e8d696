// Every distance between rows of packed bits. Writing the result takes longer than counting does,
// so this needs no tensor cores.

#include "kernels/neighbours/distances/matrices.hpp"

namespace gpudist::cuda::distances {
namespace {

constexpr int kSideThreads = 16;
constexpr int kThreads = kSideThreads * kSideThreads;
constexpr int kThreadRows = 4;
constexpr int kSideRows = kSideThreads * kThreadRows;
constexpr int kStageWords = 8;

using Stage = unsigned[kSideRows][kStageWords + 1];

__device__ void load(Stage& stage, PreparedRows rows, Index first_row, Index first_byte) {
  for (int i = threadIdx.x; i < kSideRows * kStageWords * 4; i += kThreads) {
    const int row = i / (kStageWords * 4);
    const int byte = i % (kStageWords * 4);
    const bool exists = first_row + row < rows.rows && first_byte + byte < rows.columns;
    reinterpret_cast<std::uint8_t*>(stage[row])[byte] =
        exists ? rows.row(first_row + row)[first_byte + byte] : 0;
  }
}

__global__ void __launch_bounds__(kThreads)
    count_bits(PreparedRows query, PreparedRows train, metrics::BitRatio ratio, double bits,
               DistanceTile out) {
  __shared__ Stage queries, rows;
  const Index across = divide_up(train.rows, kSideRows);
  const Index first_query = blockIdx.x / across * kSideRows;
  const Index first_row = blockIdx.x % across * kSideRows;
  const int own_query = threadIdx.x / kSideThreads;
  const int own_row = threadIdx.x % kSideThreads;
  int shared[kThreadRows][kThreadRows] = {};
  int in_queries[kThreadRows] = {}, in_rows[kThreadRows] = {};
  for (Index first = 0; first < train.columns; first += 4 * kStageWords) {
    __syncthreads();
    load(queries, query, first_query, first);
    load(rows, train, first_row, first);
    __syncthreads();
    for (int word = 0; word < kStageWords; ++word) {
#pragma unroll
      for (int i = 0; i < kThreadRows; ++i) {
        const unsigned x = queries[own_query + i * kSideThreads][word];
        in_queries[i] += __popc(x);
        in_rows[i] += __popc(rows[own_row + i * kSideThreads][word]);
#pragma unroll
        for (int j = 0; j < kThreadRows; ++j)
          shared[i][j] += __popc(x & rows[own_row + j * kSideThreads][word]);
      }
    }
  }
#pragma unroll
  for (int pair = 0; pair < kThreadRows * kThreadRows; ++pair) {
    const int i = pair / kThreadRows;
    const int j = pair % kThreadRows;
    const Index q = first_query + own_query + i * kSideThreads;
    const Index t = first_row + own_row + j * kSideThreads;
    if (q >= query.rows || t >= train.rows) continue;
    const double distance =
        ratio(in_queries[i] + in_rows[j] - 2 * shared[i][j], shared[i][j], bits);
    if (out.type == ScalarType::float32) {
      static_cast<float*>(out.data)[q * out.stride + t] = static_cast<float>(distance);
    } else {
      static_cast<double*>(out.data)[q * out.stride + t] = distance;
    }
  }
}

}  // namespace

void store_bit_ratios(const PairwiseBlock& problem, const Stream& stream) {
  const auto& [plan, query, train, out] = problem;
  const Index blocks = divide_up(query.rows, kSideRows) * divide_up(train.rows, kSideRows);
  count_bits<<<blocks, kThreads, 0, stream.get()>>>(query, train, *plan.ratio, plan.bits(), out);
  check_launch();
}

}  // namespace gpudist::cuda::distances
