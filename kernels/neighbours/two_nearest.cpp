// The searches for two neighbours.

#include <array>

#include "core/stopwatch.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "kernels/neighbours/descriptors.hpp"
#include "kernels/neighbours/hamming/fold.hpp"
#include "kernels/neighbours/nearest/searcher.hpp"
#include "kernels/neighbours/nearest/settle.hpp"

namespace gpudist::cuda {
namespace {

/// The bytes of a result without neighbours.
constexpr int kEmptyResult = 0xFF;

struct WholeSearch {
  Buffer query;
  Buffer train;
  Buffer nearest;
  Buffer lists;
  std::array<Event, 5> marks;
};

DescriptorRows on_device(DescriptorRows rows, Buffer& buffer, const Stream& stream) {
  return {stream.on_device(rows.data, rows.size(), buffer), rows.rows, rows.columns};
}

template <class Nearest>
nearest::Prepared prepare(Context::State& state, const DescriptorSearch& search, Index first_row,
                          Nearest* result, const Options& options) {
  const Index queries = search.query.rows;
  if (queries == 0 || search.train.rows == 0) return {"none", [] {}};
  auto* lists = state.keep<WholeSearch>().lists.reserve<Neighbour>(2 * queries);
  const RankedSearch ranked{
      {search.format}, search.query, search.train, first_row, {lists, queries, 2}};
  std::optional<nearest::Prepared> found = nearest::prepare_tree(state, ranked, options);
  if (!found) found = nearest::prepare_scan(state, ranked, options);
  return {found->kernel, [=, &stream = state.stream, run = found->run] {
            stream.fill_bytes(lists, kEmptyResult, 2 * queries);
            run();
            nearest::merge_two(lists, queries, result, stream);
          }};
}

nearest::Prepared prepare(Context::State& state, const HammingSearch& search, Index first_row,
                          TwoNearest* result, const Options& options) {
  const auto& [query, train] = search;
  const std::optional<Kernel> kernel = hamming::choose_kernel(state.device, options, search);
  if (!kernel) {
    const DescriptorFormat format{Metric::hamming, ScalarType::uint8, query.columns};
    return prepare(state, DescriptorSearch{format, query, train}, first_row, result, options);
  }
  return {name(*kernel), [=, &state, bytes = options.scratch_bytes] {
            hamming::fold(state, search, first_row, result, *kernel, bytes);
          }};
}

template <class Search, class Nearest>
Timings solve_whole(Context& context, Search search, std::optional<Merged> merged,
                    std::span<Nearest> result, const Options& options) {
  validate(search, std::ssize(result));
  const Stopwatch stopwatch;
  const auto active = context.activate();
  Context::State& state = *active;
  auto& kept = state.keep<WholeSearch>();
  auto& [started, uploaded, ready, computed, downloaded] = kept.marks;
  const Index queries = search.query.rows;
  const bool downloads = queries > 0 && !is_on_device(result.data());
  Nearest* nearest = downloads ? kept.nearest.reserve<Nearest>(queries) : result.data();

  started.record(state.stream);
  search.query = on_device(search.query, kept.query, state.stream);
  search.train = on_device(search.train, kept.train, state.stream);
  uploaded.record(state.stream);
  const auto [kernel, run] =
      prepare(state, search, merged.value_or(Merged{}).first_row, nearest, options);
  ready.record(state.stream);
  if (!merged) state.stream.fill_bytes(nearest, kEmptyResult, queries);
  run();
  computed.record(state.stream);
  if (downloads) state.stream.copy(result.data(), nearest, queries);
  downloaded.record(state.stream);

  Timings timings{.device = state.device.name, .kernel = std::string(kernel)};
  timings.download = downloaded.seconds_since(computed);
  timings.compute = computed.seconds_since(ready);
  timings.setup = ready.seconds_since(uploaded);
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

}  // namespace gpudist::cuda
