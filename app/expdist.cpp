#include <algorithm>
#include <memory>

#include "expdist_output.hpp"
#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/overlap.hpp"
#include "job/run.hpp"
#include "log.hpp"
#include "option_values.hpp"
#include "overlap/point_input.hpp"
#include "progress_bar.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  PointOptions points;
  CostOptions cost;
  JobOptions job;
  std::optional<io::Source> poses;
  bool gradient = false;
};

struct Input {
  std::vector<io::PointCollection> sides;
  std::vector<Pose> poses;
  OverlapSettings settings;
};

void check_collection(const Options& options, const Input& input) {
  const io::PointCollection& all = input.sides[0];
  if (options.gradient) {
    throw InputError("--gradient is for two sets, but ", all.name, " is a collection of ",
                     counted(all.sets(), "set"), "; name two sets with --a and --b");
  }
  if (options.poses && std::ssize(input.poses) != all.sets()) {
    throw InputError(options.poses->text(), " has ", counted(std::ssize(input.poses), "pose"),
                     ", but ", all.name, " has ", counted(all.sets(), "set"),
                     "; a collection takes one pose for each set");
  }
  const Index sets = std::min(all.sets(), kMostPoints);
  const Index bytes = sets * sets * kBytesOf<double>;
  if (bytes / options.job.shard.value_or(Shard{}).count > usable_memory()) {
    throw InputError(all.name, " has ", all.sets(), " sets, whose matrix of costs takes ",
                     size_text(bytes), ", and this machine has ", size_text(usable_memory()),
                     "; check the offsets or the group column, or split the job with --shard");
  }
}

Input read_input(const Options& options) {
  Input input{.settings = options.cost.settings(Formula::plain)};
  const io::PointSources& sources = options.points.sources;
  for (const std::optional<io::Source>& source : {sources.in, sources.a, sources.b}) {
    if (source && options.poses) io::refuse_shared_pipe(*source, *options.poses);
  }
  input.sides = options.points.read(input.settings.formula);
  if (options.poses) input.poses = io::read_poses(*options.poses, input.sides.back());
  if (input.sides.size() == 1) check_collection(options, input);
  return input;
}

void open_output(const Options& options, const Input& input, const std::vector<std::string>& header,
                 Job& job) {
  job.open_output(header);
  announce(input.sides);
  if (io::Hdf5Result* result = job.hdf5()) {
    record(input.settings, *result);
    options.points.record(input.sides[0], *result);
  }
}

Index all_held_bytes(const PosedOverlap& job) { return held_bytes(job.a) + held_bytes(job.b); }
Index all_held_bytes(const OverlapMatrix& job) { return held_bytes(job.sets); }

/// Runs this shard's `problem`, which has `pairs` pairs of points, on the back end that suits the
/// `whole` job.
template <class Problem, class... Results>
void solve(const Problem& whole, const Problem& problem, double pairs,
           const BackEndRequest& request, Timings& timings, Results&... results) {
  BackEnd back_end = timed(timings.setup, [&] {
    Estimate estimate = cpu::estimate(whole);
    estimate.untiled_bytes = all_held_bytes(whole);
    return choose_back_end(request, estimate);
  });
  if ((results.empty() && ...)) return cpu::describe(back_end.cpu_options, timings);
  ProgressBar bar(pairs);
  const auto limited = [&](auto options) {
    options.scratch_bytes = std::min(options.scratch_bytes, back_end.memory_limit);
    options.progress = bar.callback();
    return options;
  };
  const Timings before = timings;
  timings = [&] {
    if constexpr (cuda::kBuilt) {
      if (back_end.gpu) {
        return cuda::solve(*back_end.gpu, problem, results..., limited(back_end.gpu_options));
      }
    }
    return cpu::solve(problem, results..., limited(back_end.cpu_options));
  }();
  timings.read += before.read;
  timings.setup += before.setup;
  timings.write += before.write;
}

std::string run_pair(const Options& options, Input& input, Job& job) {
  const int dimensions = input.sides[0].dimensions;
  const Index columns = options.gradient ? gradient_columns(dimensions) : 0;
  open_output(options, input, pose_cost_header(columns), job);
  const Index poses = std::max<Index>(1, std::ssize(input.poses));
  const Range share = job.shard().of(poses);
  job.mark_part(share, poses, input.sides, input.poses);

  const PosedOverlap whole{input.sides[0].view(), input.sides[1].view(), input.poses,
                           input.settings};
  PosedOverlap problem = whole;
  if (options.poses) problem.poses = whole.poses.subspan(share.first, share.count);
  std::vector<double> cost(share.count);
  std::vector<double> gradient(share.count * columns);
  const double pairs =
      static_cast<double>(whole.a.count * whole.b.count) * static_cast<double>(share.count);
  solve(whole, problem, pairs, options.job.back_end, job.timings(), cost, gradient);
  write_pose_costs(share.first, cost, {gradient.data(), share.count, columns}, job);
  return concat(counted(share.count, "cost"), " of ", whole.a.count, " x ", whole.b.count,
                " points");
}

std::string run_collection(const Options& options, Input& input, Job& job) {
  open_output(options, input, pair_cost_header(), job);
  const OverlapMatrix whole{input.sides[0].view(), input.poses, input.settings};
  const Index sets = whole.sets.sets();
  std::vector<Index> sizes(sets);
  for (Index set = 0; set < sets; ++set) sizes[set] = whole.sets.size_of(set);
  const PairList all = PairList::triangle(static_cast<std::int32_t>(sets));
  const Range share = all.share_of(job.shard(), sizes);
  job.mark_part(share, all.size(), input.sides, input.poses);

  const PairList pairs = all.slice(share);
  const bool is_matrix = job.hdf5() != nullptr && !job.writes_part();
  OverlapMatrix problem = whole;
  if (!is_matrix) problem.pairs = &pairs;
  std::vector<double> cost(is_matrix ? sets * sets : pairs.size());
  solve(whole, problem, pairs.comparisons(sizes), options.job.back_end, job.timings(), cost);
  if (is_matrix) {
    write_cost_matrix(cost, sets, job);
  } else {
    write_pair_costs(pairs, cost, sets, job);
  }
  return concat(options.job.shard ? concat(pairs.size(), " of the ") : "", sets, " x ", sets,
                " costs among ", counted(whole.sets.count, "point"));
}

int run(const Options& options) {
  if (const std::optional<cuda::Kernel> kernel = options.job.back_end.gpu_kernel) {
    throw InputError("expdist has no kernel ", name(*kernel), "; use --device cuda for the GPU");
  }
  const io::PointSources& sources = options.points.sources;
  Job job("expdist", options.job, {sources.in, sources.a, sources.b, options.poses});
  Input input = timed(job.timings().read, [&] { return read_input(options); });
  const std::string summary =
      input.sides.size() == 1 ? run_collection(options, input, job) : run_pair(options, input, job);
  job.finish(concat(summary, " (", describe(input.settings), ")"));
  return kExitDone;
}

}  // namespace

void add_expdist(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("expdist", "The overlap of point sets with uncertainties: one pair or every pair",
                  [options] { return run(*options); });
  options->points.declare(subcommand);
  options->cost.declare(subcommand);
  subcommand
      .option("--poses", "SOURCE", into(options->poses, as_source),
              "Rows of angle,tx,ty or qw,qx,qy,qz,tx,ty,tz that move b, or one for each set")
      .flag("--gradient", options->gradient, "Add each cost's derivatives by its pose");
  options->job.declare(subcommand, "poses, or pairs of sets");
  subcommand.examples(
      {"gpudist expdist --in pair.h5",
       "gpudist expdist --a x.csv --b y.csv --poses poses.csv --gradient",
       "gpudist expdist --in particles.h5 --formula fusion2d --out costs.h5",
       "gpudist expdist --in locs_picked.hdf5 --max-sigma 0.1 --normalize self --out costs.csv"});
}

}  // namespace gpudist::app
