// CUB's radix sort is stable, so groups of equal norm stay in the order of their indices.

#include <cub/device/device_radix_sort.cuh>

#include "kernels/lasso/launch.cuh"

namespace gpudist::cuda {
namespace {

__global__ void number_groups(Index* order, Index count) {
  if (thread_index() < count) order[thread_index()] = thread_index();
}

__global__ void drop_first(lasso::PruneJob job, const Index* order) {
  if (thread_index() < job.pruned) job.drop(order[thread_index()]);
}

}  // namespace

void launch_prune(const lasso::PruneJob& job, Buffer& scratch, cudaStream_t stream) {
  cub::DoubleBuffer<double> norms;
  cub::DoubleBuffer<Index> order;
  std::size_t sort_bytes = 0;
  const auto sort = [&](void* memory) {
    check(cub::DeviceRadixSort::SortPairs(memory, sort_bytes, norms, order, job.groups, 0, 64,
                                          stream),
          "sort the norms");
  };
  sort(nullptr);
  Index* memory = scratch.reserve<Index>(3 * job.groups + divide_up(sort_bytes, kBytesOf<Index>));
  norms = {job.remaining, reinterpret_cast<double*>(memory)};
  order = {memory + job.groups, memory + 2 * job.groups};
  launch(number_groups, job.groups, stream, order.Current(), job.groups);
  sort(memory + 3 * job.groups);
  launch(drop_first, job.pruned, stream, job, order.Current());
}

}  // namespace gpudist::cuda
