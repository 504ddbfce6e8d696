#include "kernels/fusion/registration.hpp"

#include "core/stopwatch.hpp"
#include "fusion/fuser.hpp"
#include "fusion/registration/refinement.hpp"
#include "gpudist/core/error.hpp"
#include "kernels/fusion/search.hpp"
#include "kernels/overlap/engine.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda {
namespace {

using registration::Batch;
using registration::Trial;

constexpr const char* kKernelName = "votes";

struct Kept {
  Buffer blobs;
  Buffer pairs;
  Buffer rotations;
  Buffer trials;
};

void run_batch(Context::State& context, Batch batch, std::span<Trial> trials) {
  Kept& kept = context.keep<Kept>();
  const Stream& stream = context.stream;
  const auto upload = [&](auto& values, Buffer& buffer) {
    values = {stream.on_device(values.data(), std::ssize(values), buffer), values.size()};
  };
  upload(batch.blobs, kept.blobs);
  upload(batch.pairs, kept.pairs);
  upload(batch.rotations, kept.rotations);
  auto* on_device = kept.trials.reserve<Trial>(std::ssize(trials));
  if (batch.rotations.empty()) stream.copy(on_device, trials.data(), std::ssize(trials));
  search(batch, on_device, stream);
  stream.copy(trials.data(), on_device, std::ssize(trials));
  stream.wait();
}

registration::Searcher searcher_for(Context::State& context, const Options& options) {
  constexpr Index kBatchPairs = 8192;
  return {std::bind_front(run_batch, std::ref(context)), options.threads, kBatchPairs,
          options.scratch_bytes};
}

void require_on_host(const PointSets& sets) {
  if (sets.count == 0) return;
  if (is_on_device(sets.points) || (sets.variances != nullptr && is_on_device(sets.variances))) {
    throw InputError("registration and fusion take their points from host memory");
  }
}

}  // namespace

Timings solve(Context& context, const Registration& job, const AlignmentSink& sink,
              const Options& options) {
  const auto active = context.activate();
  const registration::Searcher searcher = searcher_for(*active, options);
  require_on_host(job.sets);
  if (job.more_sets) require_on_host(*job.more_sets);
  Options quiet = options;
  quiet.progress = {};
  Timings timings = with_overlap_engine(
      context, registration::catalogue_of(job), quiet, [&](const auto&... engine) {
        registration::run(job, engine..., searcher, sink, options.progress);
      });
  timings.kernel = kKernelName;
  return timings;
}

Timings solve(Context& context, const Fusion& job, Fused& result, const Options& options) {
  const auto active = context.activate();
  const registration::Searcher searcher = searcher_for(*active, options);
  require_on_host(job.sets);
  Timings timings{.device = context.device().name, .kernel = kKernelName};
  result = timed(timings.compute, [&] { return fusion::run(job, searcher, options.progress); });
  timings.total = timings.compute;
  return timings;
}

}  // namespace gpudist::cuda
