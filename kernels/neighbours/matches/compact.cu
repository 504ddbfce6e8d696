#include <cub/device/device_select.cuh>

#include "kernels/neighbours/matches/batch.hpp"

namespace gpudist::cuda::matches {
namespace {

struct HoldsMatch {
  __device__ bool operator()(const Match& slot) const { return slot.rows[1] >= 0; }
};

}  // namespace

void compact(const Match* slots, Index count, Match* kept, Buffer& scratch, const Stream& stream) {
  std::size_t bytes = 0;
  const auto select = [&](void* memory, Index* kept_count) {
    check(cub::DeviceSelect::If(memory, bytes, slots, kept, kept_count, count, HoldsMatch{},
                                stream.get()),
          "gather matches on the GPU");
  };
  select(nullptr, nullptr);
  const Index words = divide_up(bytes, sizeof(Index));
  Index* memory = scratch.reserve<Index>(words + 1);
  select(memory, memory + words);
}

}  // namespace gpudist::cuda::matches
