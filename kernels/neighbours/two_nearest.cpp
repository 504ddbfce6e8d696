// The ways to run either search for two neighbours, given its overloads of choose_kernel and fold.

#include <array>

#include "kernels/neighbours/descriptors.hpp"
#include "kernels/neighbours/descriptors/searcher.hpp"
#include "gpudist/cuda/hamming.hpp"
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
Timings solve_whole(Context& context, Search search, std::span<Nearest> result,
                    const Options& options) {
  validate(search, std::ssize(result));
  const Stopwatch stopwatch;
  Context::State& state = context.activate();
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
  state.stream.fill_bytes(nearest, kEmptyResult, queries);
  fold(state, search, 0, nearest, kernel, options.scratch_bytes);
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
  return solve_whole(context, search, result, options);
}

Timings solve(Context& context, const DescriptorSearch& search, std::span<TwoMeasured> result,
              const Options& options) {
  return solve_whole(context, search, result, options);
}

bool is_supported(const Context& context, Kernel kernel, const DescriptorFormat& format) {
  return descriptors::can_run(context.device(), kernel, format);
}

bool is_supported(const Context& context, Kernel kernel, Index row_bytes) {
  return hamming::can_run(context.device(), kernel, row_bytes);
}

/// Blocks are uploaded to two slots in turn, on a stream of their own, so that one is copied while
/// the other is searched.
template <class Search, class Result>
struct Scanner<Search, Result>::State {
  struct Slot {
    Buffer rows;
    Event started;
    Event ended;
    double pending_pairs = 0;
  };

  Context context;
  Options options;
  Timings& timings;
  Search search;
  Stream copies;
  Buffer staging{Buffer::Place::pinned_host};
  Buffer query_buffer;
  Buffer nearest_buffer;
  std::array<Slot, 2> slots;
  std::size_t blocks = 0;
  std::uint8_t* queries = nullptr;
  Nearest* nearest = nullptr;
  Kernel kernel = Kernel::popcount;

  void upload(std::uint8_t* to, DescriptorRows block) {
    const PhaseTimer timer(timings.upload);
    copies.copy(to, block.data, block.size());
    copies.wait();
  }

  /// Waits until a slot's search is over.
  void retire(Slot& slot) {
    if (slot.pending_pairs == 0) return;
    timings.compute += slot.ended.seconds_since(slot.started);
    const double pairs = std::exchange(slot.pending_pairs, 0);
    if (options.progress) options.progress(pairs);
  }
};

template <class Search, class Result>
Scanner<Search, Result>::Scanner(Context& context, Options options, Timings& timings,
                                 const Search& search) {
  const PhaseTimer timer(timings.setup);
  timings.device = context.activate().device.name;
  state_ = std::make_shared<State>(State{context, std::move(options), timings, search});
}

template <class Search, class Result>
std::span<std::uint8_t> Scanner<Search, Result>::staging(Index bytes) {
  const PhaseTimer timer(state_->timings.setup);
  return {state_->staging.template reserve<std::uint8_t>(bytes), static_cast<std::size_t>(bytes)};
}

template <class Search, class Result>
void Scanner<Search, Result>::start(Index queries, Index row_bytes) {
  State& state = *state_;
  const PhaseTimer timer(state.timings.setup);
  Context::State& context = state.context.activate();
  state.queries = state.query_buffer.template reserve<std::uint8_t>(queries * row_bytes);
  state.search.query = {state.queries, queries, row_bytes};
  state.kernel = choose_kernel(context.device, state.options, state.search);
  // The first search is the largest; later ones are its remainder, or reverse searches.
  if (state.timings.kernel.empty()) state.timings.kernel = name(state.kernel);

  state.nearest = state.nearest_buffer.template reserve<Nearest>(queries);
  context.stream.fill_bytes(state.nearest, kEmptyResult, queries);
}

template <class Search, class Result>
void Scanner<Search, Result>::add_queries(DescriptorRows block, Index first_row) {
  state_->upload(state_->queries + first_row * block.columns, block);
}

template <class Search, class Result>
void Scanner<Search, Result>::scan(DescriptorRows block, Index first_row) {
  State& state = *state_;
  Context::State& context = state.context.activate();
  auto& slot = state.slots.at(state.blocks++ % state.slots.size());
  state.retire(slot);
  auto* rows = slot.rows.template reserve<std::uint8_t>(block.size());
  state.upload(rows, block);

  Search& search = state.search;
  search.train = {rows, block.rows, block.columns};
  slot.started.record(context.stream);
  fold(context, search, first_row, state.nearest, state.kernel, state.options.scratch_bytes);
  slot.ended.record(context.stream);
  slot.pending_pairs = static_cast<double>(search.query.rows) * static_cast<double>(block.rows);
}

template <class Search, class Result>
void Scanner<Search, Result>::finish(std::span<Nearest> result) {
  State& state = *state_;
  for (auto& slot : state.slots) state.retire(slot);
  const PhaseTimer timer(state.timings.download);
  const Stream& stream = state.context.activate().stream;
  stream.copy(result.data(), state.nearest, std::ssize(result));
  stream.wait();
}

template class Scanner<HammingSearch, TwoNearest>;
template class Scanner<DescriptorSearch, TwoMeasured>;

}  // namespace gpudist::cuda
