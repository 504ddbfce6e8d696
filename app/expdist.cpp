#include <algorithm>
#include <memory>

#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/overlap.hpp"
#include "job.hpp"
#include "option_values.hpp"
#include "point_options.hpp"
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
  if (const Index bytes = sets * sets * kBytesOf<double>; bytes > usable_memory()) {
    throw InputError(all.name, " has ", all.sets(), " sets, whose matrix of costs takes ",
                     size_text(bytes), ", and this machine has ", size_text(usable_memory()),
                     "; check the offsets or the group column, or split the collection");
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

void open_output(const Options& options, Input& input, const std::vector<std::string>& header,
                 Job& job) {
  job.open_output(header);
  announce(input.sides);
  if (io::Hdf5Result* result = job.hdf5()) {
    record(input.settings, *result);
    options.points.record(input.sides[0], *result);
  }
}

/// Runs `problem`, which has `pairs` pairs of points, on the back end that suits it.
template <class Problem, class... Results>
void solve(const Problem& problem, double pairs, const BackEndRequest& request, Timings& timings,
           Results&... results) {
  constexpr double kGpuSpeedUp = 40;
  BackEnd back_end = timed(timings.setup, [&] {
    const double seconds = cpu::estimated_seconds(problem);
    return choose_back_end(request, {seconds, seconds / kGpuSpeedUp});
  });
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

std::vector<std::string> pair_header(bool gradient, int dimensions) {
  const char* derivatives =
      dimensions == 2 ? ",d_angle,d_tx,d_ty" : ",d_rx,d_ry,d_rz,d_tx,d_ty,d_tz";
  return split(concat("pose,cost", gradient ? derivatives : ""), ',');
}

void write_pair(std::span<const double> cost, std::span<const double> gradient, Job& job) {
  const PhaseTimer timer(job.timings().write);
  const Index poses = std::ssize(cost);
  const Index columns = std::ssize(gradient) / poses;
  if (io::Hdf5Result* result = job.hdf5()) {
    result->create("cost", ScalarType::float64, {poses});
    result->write("cost", 0, cost);
    if (gradient.empty()) return;
    result->create("gradient", ScalarType::float64, {poses, columns});
    result->write("gradient", 0, gradient);
    return;
  }
  io::CsvWriter& csv = *job.csv();
  for (Index pose = 0; pose < poses; ++pose) {
    csv.field(pose);
    csv.field(cost[pose]);
    for (const double derivative : gradient.subspan(pose * columns, columns)) csv.field(derivative);
    csv.end_row();
  }
}

void write_matrix(std::span<const double> cost, Index sets, Job& job) {
  const PhaseTimer timer(job.timings().write);
  if (io::Hdf5Result* result = job.hdf5()) {
    result->create("cost", ScalarType::float64, {sets, sets});
    result->write("cost", 0, cost);
    return;
  }
  for (Index a = 0; a < sets; ++a) {
    for (Index b = a; b < sets; ++b) job.csv()->row(a, b, cost[a * sets + b]);
  }
}

std::string run_pair(const Options& options, Input& input, Job& job) {
  const int dimensions = input.sides[0].dimensions;
  open_output(options, input, pair_header(options.gradient, dimensions), job);
  const PosedOverlap problem{input.sides[0].view(), input.sides[1].view(), input.poses,
                             input.settings};
  const Index poses = std::max<Index>(1, std::ssize(input.poses));
  std::vector<double> cost(poses);
  std::vector<double> gradient(options.gradient ? poses * gradient_columns(dimensions) : 0);
  const double pairs =
      static_cast<double>(problem.a.count * problem.b.count) * static_cast<double>(poses);
  solve(problem, pairs, options.job.back_end, job.timings(), cost, gradient);
  write_pair(cost, gradient, job);
  return concat(counted(poses, "cost"), " of ", problem.a.count, " x ", problem.b.count, " points");
}

std::string run_collection(const Options& options, Input& input, Job& job) {
  open_output(options, input, {"a", "b", "cost"}, job);
  const OverlapMatrix problem{input.sides[0].view(), input.poses, input.settings};
  const PointSets& all = problem.sets;
  std::vector<double> cost(all.sets() * all.sets());
  double pairs = 0;
  for (Index set = 0; set < all.sets(); ++set) {
    pairs += static_cast<double>(all.size_of(set) * (all.count - all.first_of(set)));
  }
  solve(problem, pairs, options.job.back_end, job.timings(), cost);
  write_matrix(cost, all.sets(), job);
  return concat(all.sets(), " x ", all.sets(), " costs among ", counted(all.count, "point"));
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
  options->job.declare(subcommand);
  subcommand.examples(
      {"gpudist expdist --in pair.h5",
       "gpudist expdist --a x.csv --b y.csv --poses poses.csv --gradient",
       "gpudist expdist --in particles.h5 --formula fusion2d --out costs.h5",
       "gpudist expdist --in locs_picked.hdf5 --max-sigma 0.1 --normalize self --out costs.csv"});
}

}  // namespace gpudist::app
