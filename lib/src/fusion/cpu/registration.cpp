#include "fusion/cpu/registration.hpp"

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "fusion/fuser.hpp"
#include "fusion/registration/refinement.hpp"
#include "overlap/cpu/engine.hpp"

namespace gpudist::cpu {
namespace {

registration::Searcher searcher_for(const Options& options) {
  const auto run = [&options](const registration::Batch& batch,
                              std::span<registration::Trial> trials) {
    const SearchKernel kernel = search_kernel(options.instruction_set, batch.dimensions);
    parallel_for(std::ssize(trials), options.threads,
                 [&](Index index) { kernel(batch, index, trials[index]); });
  };
  return {run, options.threads, Index{32} * options.threads, options.scratch_bytes};
}

/// Searches on sketches take about as long whatever the sets' sizes.
Estimate estimate_for(Index searches, double terms, double effort, int dimensions) {
  // Measured: an H100 is worth about this many CPU threads.
  constexpr double kThreadsPerGpu = 300;
  const double each_search = dimensions == 2 ? 4e-3 : 6e-2;
  const double each_term = dimensions == 2 ? 1e-8 : 1e-7;
  const double seconds = effort * (static_cast<double>(searches) * each_search + terms * each_term);
  return {seconds / usable_cpus(), seconds / kThreadsPerGpu};
}

}  // namespace

Timings solve(const Registration& job, const AlignmentSink& sink, const Options& options) {
  Options quiet = options;
  quiet.progress = {};
  return with_overlap_engine(registration::catalogue_of(job), quiet, [&](const auto&... engine) {
    registration::run(job, engine..., searcher_for(options), sink, options.progress);
  });
}

Timings solve(const Fusion& job, Fused& result, const Options& options) {
  validate(options);
  Timings timings{.device = "cpu",
                  .kernel = std::string(name(for_floats(options.instruction_set)))};
  result = timed(timings.compute,
                 [&] { return fusion::run(job, searcher_for(options), options.progress); });
  timings.total = timings.compute;
  return timings;
}

Estimate estimate(const Registration& job) {
  // In larger sets than this, most pairs of points are out of reach and skipped.
  constexpr Index kMostInReach = 4096;
  std::vector<Index> sizes = set_sizes(job);
  for (Index& size : sizes) {
    size = std::min(size, static_cast<Index>(std::sqrt(size * kMostInReach)));
  }
  const double terms = job.pairs.comparisons(sizes);
  Estimate guess = estimate_for(job.pairs.size(), terms, job.effort, job.sets.dimensions);
  // The search runs in float32, and only the final costs have the job's precision.
  if (job.settings.precision == Precision::float64) {
    guess.float64_operations = terms * kOperationsPerOverlapTerm;
  }
  return guess;
}

Estimate estimate(const Fusion& job) {
  return estimate_for(searches_in(job), 0, job.effort, job.sets.dimensions);
}

}  // namespace gpudist::cpu
