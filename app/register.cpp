#include <memory>

#include "io/collections/pair_file.hpp"
#include "fusion/alignments.hpp"
#include "job/run.hpp"
#include "merge.hpp"
#include "overlap/point_input.hpp"
#include "pose_search.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  PointOptions points;
  CostOptions cost;
  JobOptions job;
  std::optional<io::Source> pairs;
  double effort = 1;
};

std::vector<std::string> header_for(int dimensions) {
  return split("a,b," + io::pose_header(dimensions) + ",cost", ',');
}

PairList pairs_of(const Options& options, const std::vector<io::PointCollection>& sides) {
  if (sides.size() == 2) {
    if (options.pairs) throw InputError("--pairs is for a collection, but the input is two sets");
    return PairList::all(2);
  }
  const io::PointCollection& all = sides[0];
  if (options.pairs) return io::read_set_pairs(*options.pairs, all.name, all.sets());
  if (all.sets() < 2) {
    throw InputError(all.name, " has ", counted(all.sets(), "set"), ", and a pair takes two; name ",
                     "them with --a and --b, or a table's particle column with --group-by");
  }
  return PairList::all(static_cast<std::int32_t>(all.sets()));
}

/// Writes results as they come.
class Output {
 public:
  Output(Job& job, Index pairs, int dimensions) : job_(job), dimensions_(dimensions) {
    if (io::Hdf5Result* result = job.hdf5()) {
      result->create("pairs", ScalarType::int64, {pairs, 2});
      result->create("pose", ScalarType::float64, {pairs, pose_columns(dimensions)});
      result->create("cost", ScalarType::float64, {pairs});
    }
  }

  void write(std::span<const Alignment> alignments) {
    const PhaseTimer timer(job_.timings().write);
    if (job_.hdf5() != nullptr) return write_arrays(alignments, *job_.hdf5());
    io::CsvWriter& csv = *job_.csv();
    for (const auto& [pair, pose, cost] : alignments) {
      csv.field(pair.a);
      csv.field(pair.b);
      for (const double value : pose.row(dimensions_)) csv.field(value);
      csv.row(cost);
    }
  }

 private:
  void write_arrays(std::span<const Alignment> alignments, io::Hdf5Result& result) {
    std::vector<Index> pairs;
    std::vector<double> poses;
    std::vector<double> costs;
    for (const auto& [pair, pose, cost] : alignments) {
      pairs.insert(pairs.end(), {pair.a, pair.b});
      std::ranges::copy(pose.row(dimensions_), std::back_inserter(poses));
      costs.push_back(cost);
    }
    result.write<Index>("pairs", written_, pairs);
    result.write<double>("pose", written_, poses);
    result.write<double>("cost", written_, costs);
    written_ += std::ssize(alignments);
  }

  Job& job_;
  int dimensions_;
  Index written_ = 0;
};

int run(const Options& options) {
  const io::PointSources& sources = options.points.sources;
  Job job("register", options.job, {sources.in, sources.a, sources.b, options.pairs});
  if (sources.in && options.pairs) io::refuse_shared_pipe(*sources.in, *options.pairs);
  const Formula formula = options.cost.settings(Formula::fusion2d).formula;
  auto sides = timed(job.timings().read, [&] { return options.points.read(formula); });
  const int dimensions = sides[0].dimensions;
  Registration problem{
      .pairs = timed(job.timings().read, [&] { return pairs_of(options, sides); }),
      .settings = options.cost.settings(dimensions == 2 ? Formula::fusion2d : Formula::fusion3d),
      .effort = options.effort};

  job.open_output(header_for(dimensions));
  announce(sides);
  problem.sets = sides[0].view();
  if (sides.size() == 2) problem.more_sets = sides[1].view();
  if (io::Hdf5Result* result = job.hdf5()) {
    record(problem.settings, *result);
    options.points.record(sides[0], *result);
    io::record_points(sides, *result);
    result->attribute("effort", options.effort);
  }
  BackEnd back_end = back_end_for(problem, options.job.back_end, job.timings());
  const Range share = problem.pairs.share_of(job.shard(), set_sizes(problem));
  job.mark_part(share, problem.pairs.size(), sides, problem.pairs);
  problem.pairs = problem.pairs.slice(share);

  Output output(job, share.count, dimensions);
  ProgressBar bar(static_cast<double>(share.count));
  const AlignmentSink sink = [&](std::span<const Alignment> alignments) {
    if (job.csv() != nullptr) bar.wipe();
    output.write(alignments);
  };
  search_poses(problem, sink, back_end, bar, job.timings());
  bar.wipe();
  job.finish(concat(counted(share.count, "pair"), " in ", dimensions, "D (",
                    describe(problem.settings), ")"));
  return kExitDone;
}

}  // namespace

void merge_register(const Merge& merge) {
  merge.stack(header_for(static_cast<int>(merge.parts[0].integer("dimensions"))),
              print_datasets({"pairs", "pose", "cost"}));
}

void add_register(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("register", "The pose that best lays one point set on another, for every pair",
                  [options] { return run(*options); });
  options->points.declare(subcommand);
  options->cost.declare(subcommand);
  declare_effort(subcommand, options->effort);
  subcommand.option("--pairs", "FILE", into(options->pairs, as_source),
                    "Only these pairs: two set numbers, from 0, on each line");
  options->job.declare(subcommand, "pairs");
  subcommand.examples({"gpudist register --in particles.h5 --out pairs.h5",
                       "gpudist register --a fixed.csv --b moving.csv",
                       "gpudist register --in particles.mat --pairs pairs.txt --effort 4"});
}

}  // namespace gpudist::app
