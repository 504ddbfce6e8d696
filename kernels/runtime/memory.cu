#include "kernels/runtime/context_state.hpp"
#include "kernels/runtime/memory.hpp"

namespace gpudist::cuda {
namespace {

template <Direction>
struct Pinned {
  Buffer buffer{Buffer::Place::pinned_host};
};

struct Found {
  Buffer buffer;
};

/// Many loads are on their way at once, and only a thread that has seen such a float looks again.
template <class Bits>
__global__ void find_above(Bits largest, const Bits* floats, Index count, long long* first) {
  constexpr Bits kMagnitude = static_cast<Bits>(~Bits{0}) >> 1;
  const Index start = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index step = Index{gridDim.x} * blockDim.x;
  bool has_any = false;
#pragma unroll 16
  for (Index i = start; i < count; i += step) has_any |= (floats[i] & kMagnitude) > largest;
  if (!has_any) return;
  Index at = start;
  while ((floats[at] & kMagnitude) <= largest) at += step;
  atomicMin(first, at);
}

}  // namespace

std::shared_ptr<std::uint8_t> allocate(const Context& context, Index bytes) {
  const auto state = context.activate();
  const auto buffer = std::make_shared<Buffer>();
  return {buffer, buffer->reserve<std::uint8_t>(bytes)};
}

std::uint8_t* pinned(const Context& context, Direction direction, Index bytes) {
  const auto state = context.activate();
  Buffer& buffer = direction == Direction::up ? state->keep<Pinned<Direction::up>>().buffer
                                              : state->keep<Pinned<Direction::down>>().buffer;
  return buffer.reserve<std::uint8_t>(bytes);
}

void copy(const Context& context, void* to, const void* from, Index bytes) {
  const auto state = context.activate();
  const Stream own(cudaStreamPerThread);
  own.copy(static_cast<char*>(to), static_cast<const char*>(from), bytes);
  own.wait();
}

Index first_above(const Context& context, std::uint64_t largest, const void* floats, Index size,
                  Index count) {
  const auto state = context.activate();
  long long first = count;
  auto* found = state->keep<Found>().buffer.reserve<long long>(1);
  state->stream.copy(found, &first, 1);
  const auto launch = [&]<class Bits>(Bits bound) {
    find_above<<<8 * state->device.multiprocessors, 256, 0, state->stream.get()>>>(
        bound, static_cast<const Bits*>(floats), count, found);
  };
  if (size == 2) launch(static_cast<std::uint16_t>(largest));
  if (size == 4) launch(static_cast<std::uint32_t>(largest));
  if (size == 8) launch(largest);
  check_launch();
  state->stream.copy(&first, found, 1);
  state->stream.wait();
  return first;
}

}  // namespace gpudist::cuda
