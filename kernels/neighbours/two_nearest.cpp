// Either search for two neighbours, given its overloads of choose_kernel and fold.

#include <array>

#include "core/stopwatch.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "kernels/neighbours/descriptors/searcher.hpp"
#include "kernels/neighbours/hamming/fold.hpp"

namespace gpudist::cuda {
namespace {

using descriptors::fold;
using hamming::fold;

Kernel choose_kernel(const Device& device, const Options& options, const HammingSearch& search) {
  return hamming::choose_kernel(device, options, search.query.rows, search.query.columns);
}

Kernel choose_kernel(const Device& device, const Options& options, const DescriptorSearch& search) {
  return descriptors::choose_kernel(device, options, search.format);
}

/// The bytes of a result without neighbours.
constexpr int kEmptyResult = 0xFF;

struct WholeSearch {
  Buffer query;
  Buffer train;
  Buffer nearest;
  std::array<Event, 4> marks;
};

DescriptorRows on_device(DescriptorRows rows, Buffer& buffer, const Stream& stream) {
  return {stream.on_device(rows.data, rows.size(), buffer), rows.rows, rows.columns};
}

template <class Search, class Nearest>
Timings solve_whole(Context& context, Search search, std::optional<Merged> merged,
                    std::span<Nearest> result, const Options& options) {
  validate(search, std::ssize(result));
  const Stopwatch stopwatch;
  const auto active = context.activate();
  Context::State& state = *active;
  const Kernel kernel = choose_kernel(state.device, options, search);
  auto& kept = state.keep<WholeSearch>();
  auto& [started, uploaded, computed, downloaded] = kept.marks;
  const Index queries = search.query.rows;
  const bool downloads = queries > 0 && !is_on_device(result.data());
  Nearest* nearest = downloads ? kept.nearest.reserve<Nearest>(queries) : result.data();

  started.record(state.stream);
  search.query = on_device(search.query, kept.query, state.stream);
  search.train = on_device(search.train, kept.train, state.stream);
  uploaded.record(state.stream);
  if (!merged) state.stream.fill_bytes(nearest, kEmptyResult, queries);
  fold(state, search, merged.value_or(Merged{}).first_row, nearest, kernel, options.scratch_bytes);
  computed.record(state.stream);
  if (downloads) state.stream.copy(result.data(), nearest, queries);
  downloaded.record(state.stream);

  Timings timings{.device = state.device.name, .kernel = std::string(name(kernel))};
  timings.download = downloaded.seconds_since(computed);
  timings.compute = computed.seconds_since(uploaded);
  timings.upload = uploaded.seconds_since(started);
  timings.total = stopwatch.seconds();
  if (options.progress) {
    options.progress(static_cast<double>(queries) * static_cast<double>(search.train.rows));
  }
  return timings;
}

}  // namespace

Timings solve(Context& context, const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options) {
  return solve_whole(context, search, {}, result, options);
}

Timings solve(Context& context, const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options) {
  return solve_whole(context, search, {}, result, options);
}

Timings solve(Context& context, const HammingSearch& search, Merged merged,
              std::span<TwoNearest> result, const Options& options) {
  return solve_whole(context, search, merged, result, options);
}

Timings solve(Context& context, const DescriptorSearch& search, Merged merged,
              std::span<TwoMeasured> result, const Options& options) {
  return solve_whole(context, search, merged, result, options);
}

bool is_supported(const Context& context, Kernel kernel, const DescriptorFormat& format) {
  return descriptors::can_run(context.device(), kernel, format);
}

bool is_supported(const Context& context, Kernel kernel, Index row_bytes) {
  return hamming::can_run(context.device(), kernel, row_bytes);
}

}  // namespace gpudist::cuda
