#include "gpudist/cuda/hamming.hpp"

#include <array>

#include "gpudist/cuda/hamming/fold.hpp"
#include "gpudist/cuda/hamming/scan.hpp"

namespace gpudist::cuda {
namespace {

struct WholeSearch {
  Buffer query;
  Buffer train;
  Buffer nearest;
  std::array<Event, 4> marks;
};

BitRows on_device(BitRows rows, Buffer& buffer, const Stream& stream) {
  return {stream.on_device(rows.data, rows.size(), buffer), rows.rows, rows.columns};
}

}  // namespace

Timings solve(Context& context, const HammingSearch& search, std::span<TwoNearest> result,
              const Options& options) {
  validate(search, std::ssize(result));
  const Stopwatch stopwatch;
  Context::State& state = context.activate();
  const Kernel kernel =
      hamming::choose_kernel(state.device, options, search.query.rows, search.query.columns);
  auto& kept = state.keep<WholeSearch>();
  auto& [started, uploaded, computed, downloaded] = kept.marks;
  const Index queries = search.query.rows;
  const bool downloads = queries > 0 && !is_on_device(result.data());
  TwoNearest* nearest = downloads ? kept.nearest.reserve<TwoNearest>(queries) : result.data();

  started.record(state.stream);
  const HammingSearch resident{on_device(search.query, kept.query, state.stream),
                               on_device(search.train, kept.train, state.stream)};
  uploaded.record(state.stream);
  hamming::clear(nearest, queries, state.stream);
  hamming::fold(state, resident, 0, nearest, kernel, options.scratch_bytes);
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

bool is_supported(Context& context, Kernel kernel, Index row_bytes) {
  return hamming::can_run(context.device(), kernel, row_bytes);
}

/// Blocks are uploaded to two slots in turn, on a stream of their own, so that one is copied while
/// the other is searched.
struct HammingScanner::State {
  struct Slot {
    Buffer rows;
    Event started;
    Event ended;
    double pending_pairs = 0;
  };

  Context context;
  Options options;
  Timings& timings;
  Stream copies;
  Buffer staging{Buffer::Place::pinned_host};
  Buffer query_buffer;
  Buffer nearest_buffer;
  std::array<Slot, 2> slots;
  std::size_t blocks = 0;
  MatrixView<std::uint8_t> queries;
  TwoNearest* nearest = nullptr;
  Kernel kernel = Kernel::popcount;

  void upload(std::uint8_t* to, BitRows block) {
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

HammingScanner::HammingScanner(Context& context, Options options, Timings& timings) {
  const PhaseTimer timer(timings.setup);
  timings.device = context.activate().device.name;
  state_ = std::make_shared<State>(State{context, std::move(options), timings});
}

std::span<std::uint8_t> HammingScanner::staging(Index bytes) {
  const PhaseTimer timer(state_->timings.setup);
  return {state_->staging.reserve<std::uint8_t>(bytes), static_cast<std::size_t>(bytes)};
}

void HammingScanner::start(Index queries, Index row_bytes) {
  State& state = *state_;
  const PhaseTimer timer(state.timings.setup);
  Context::State& context = state.context.activate();
  state.kernel = hamming::choose_kernel(context.device, state.options, queries, row_bytes);
  // The first search is the largest; later ones are its remainder, or reverse searches.
  if (state.timings.kernel.empty()) state.timings.kernel = name(state.kernel);
  state.queries = {state.query_buffer.reserve<std::uint8_t>(queries * row_bytes), queries,
                   row_bytes};
  state.nearest = state.nearest_buffer.reserve<TwoNearest>(queries);
  hamming::clear(state.nearest, queries, context.stream);
}

void HammingScanner::add_queries(BitRows block, Index first_row) {
  state_->upload(state_->queries.row(first_row), block);
}

void HammingScanner::scan(BitRows block, Index first_row) {
  State& state = *state_;
  Context::State& context = state.context.activate();
  State::Slot& slot = state.slots.at(state.blocks++ % state.slots.size());
  state.retire(slot);
  auto* rows = slot.rows.reserve<std::uint8_t>(block.size());
  state.upload(rows, block);

  const HammingSearch search{{state.queries.data, state.queries.rows, block.columns},
                             {rows, block.rows, block.columns}};
  slot.started.record(context.stream);
  hamming::fold(context, search, first_row, state.nearest, state.kernel,
                state.options.scratch_bytes);
  slot.ended.record(context.stream);
  slot.pending_pairs = static_cast<double>(search.query.rows) * static_cast<double>(block.rows);
}

void HammingScanner::finish(std::span<TwoNearest> result) {
  State& state = *state_;
  for (State::Slot& slot : state.slots) state.retire(slot);
  const PhaseTimer timer(state.timings.download);
  const Stream& stream = state.context.activate().stream;
  stream.copy(result.data(), state.nearest, std::ssize(result));
  stream.wait();
}

}  // namespace gpudist::cuda
