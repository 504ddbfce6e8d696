#include "kernels/neighbours/distances.hpp"

#include <array>

#include "core/stopwatch.hpp"
#include "kernels/neighbours/distances/shortlist.hpp"
#include "kernels/neighbours/distances/tiler.hpp"

namespace gpudist::cuda {
namespace {

using distances::Variant;

struct Transfers {
  Buffer query;
  Buffer train;
  Buffer result;
  std::array<Event, 4> marks;
};

// Each problem's result is moved to the device if it is elsewhere, and back.

void move_result(PairwiseBlock& problem, Buffer& buffer, const Stream& /*stream*/) {
  DistanceTile& out = problem.out;
  if (is_on_device(out.data)) return;
  out.stride = round_up(problem.train.rows, 4);  // for whole vectors
  out.data = buffer.reserve<std::uint8_t>(problem.query.rows * out.stride * bytes_of(out.type));
}

void move_result(KnnBlock& problem, Buffer& buffer, const Stream& stream) {
  MatrixView<Neighbour>& nearest = problem.nearest;
  if (is_on_device(nearest.data)) return;
  auto* lists = buffer.reserve<Neighbour>(nearest.size());
  stream.copy(lists, nearest.data, nearest.size());
  nearest.data = lists;
}

void return_result(const PairwiseBlock& to, const PairwiseBlock& from, const Stream& stream) {
  if (to.out.data == from.out.data) return;
  const Index size = bytes_of(to.out.type);
  check(cudaMemcpy2DAsync(to.out.data, to.out.stride * size, from.out.data, from.out.stride * size,
                          to.train.rows * size, to.query.rows, cudaMemcpyDefault, stream.get()),
        "copy from the GPU");
}

void return_result(const KnnBlock& to, const KnnBlock& from, const Stream& stream) {
  if (to.nearest.data == from.nearest.data) return;
  stream.copy(to.nearest.data, from.nearest.data, to.nearest.size());
}

/// `load` readies the kernel. `work` queues the problem, which it gets with all arrays on the
/// device, and names the kernel.
template <class Problem, class Load, class Work>
Timings run(Context& context, const Problem& problem, const Options& options, Load load,
            Work work) {
  validate(problem);
  const Stopwatch stopwatch;
  const auto active = context.activate();
  Context::State& state = *active;
  Timings timings{.device = state.device.name, .kernel = "none"};
  if (problem.query.rows == 0 || problem.train.rows == 0) return timings;
  timed(timings.setup, [&] { load(state); });
  auto& kept = state.keep<Transfers>();
  auto& [started, uploaded, computed, downloaded] = kept.marks;
  const Stream& stream = state.stream;

  started.record(stream);
  Problem resident = problem;
  resident.query.data = stream.on_device(problem.query.data, problem.query.size(), kept.query);
  resident.train.data = stream.on_device(problem.train.data, problem.train.size(), kept.train);
  move_result(resident, kept.result, stream);
  uploaded.record(stream);
  timings.kernel = work(state, resident);
  computed.record(stream);
  return_result(problem, resident, stream);
  downloaded.record(stream);

  timings.download = downloaded.seconds_since(computed);
  timings.compute = computed.seconds_since(uploaded);
  timings.upload = uploaded.seconds_since(started);
  timings.total = stopwatch.seconds();
  if (options.progress) {
    options.progress(static_cast<double>(problem.query.rows) *
                     static_cast<double>(problem.train.rows));
  }
  return timings;
}

}  // namespace

Timings solve(Context& context, const PairwiseBlock& problem, const Options& options) {
  distances::TileKernel kernel;
  const auto load = [&](Context::State& state) {
    kernel = load_kernel(state, problem.plan,
                         problem.is_single() ? Variant::store_single : Variant::store_double);
  };
  return run(context, problem, options, load,
             [&](Context::State& state, const PairwiseBlock& resident) {
               store_tiles(state, resident, kernel, options.scratch_bytes);
               return kernel.name;
             });
}

Timings solve(Context& context, const KnnBlock& problem, const Options& options) {
  std::optional<distances::TileKernel> kernel;
  const auto load = [&](Context::State& state) {
    if (!distances::suits_shortlist(problem.plan))
      kernel = load_kernel(state, problem.plan, Variant::nearest);
  };
  return run(context, problem, options, load, [&](Context::State& state, const KnnBlock& resident) {
    if (!kernel) return name(distances::search_shortlists(state, resident, options));
    search_tiles(state, resident, *kernel, options.scratch_bytes);
    return kernel->name;
  });
}

}  // namespace gpudist::cuda
