#include "fusion/alignments.hpp"
#include "fusion/cpu/registration.hpp"
#include "io/collections/collection.hpp"
#include "kernels/fusion/registration.hpp"
#include "overlap/point_input.hpp"

namespace gpudist {
namespace {

PairList pairs_of(const Register& job, const Sides& sides) {
  if (sides.size() == 2) {
    if (job.pairs) throw InputError("`pairs` is for a collection, but the input is two sets");
    return PairList::all(2);
  }
  const io::PointCollection& all = sides[0];
  if (job.pairs) return io::read_set_pairs(*job.pairs, all.name, all.sets());
  if (all.sets() < 2) {
    throw InputError(all.name, " has ", counted(all.sets(), "set"), ", and a pair takes two; name ",
                     "them with `a` and `b`, or a table's particle column with `group_by`");
  }
  return PairList::all(static_cast<std::int32_t>(all.sets()));
}

void write_alignments(std::span<const Alignment> alignments, Index first, int dimensions,
                      io::ResultWriter& result) {
  std::vector<Index> pairs;
  std::vector<double> poses;
  std::vector<double> costs;
  for (const auto& [pair, pose, cost] : alignments) {
    pairs.insert(pairs.end(), {pair.a, pair.b});
    std::ranges::copy(pose.row(dimensions), std::back_inserter(poses));
    costs.push_back(cost);
  }
  const Index count = std::ssize(alignments);
  result.write(
      {first,
       {Array::of("pairs", pairs, {count, 2}),
        Array::of("pose", poses, {count, pose_columns(dimensions)}), Array::of("cost", costs)}});
}

}  // namespace

Alignments solve(Context& context, Register job, const Output& output) {
  refuse_gpu_kernel(context, "a search for poses");
  validate_effort(job.effort);
  Run run("register", context, output, {&job.in, &job.a, &job.b, &job.pairs});
  Timings& timings = run.timings();
  if (job.in && job.pairs) io::refuse_shared_pipe(*job.in, *job.pairs);
  const Sides sides =
      read_sides(run, {job.in, job.a, job.b},
                 {job.points, settings_of(job.cost, Formula::fusion2d).formula != Formula::gauss});
  const int dimensions = sides[0].dimensions;
  Registration problem{
      .sets = sides[0].view(),
      .pairs = timed(timings.read, [&] { return pairs_of(job, sides); }),
      .settings = settings_of(job.cost, dimensions == 2 ? Formula::fusion2d : Formula::fusion3d),
      .effort = job.effort};
  if (sides.size() == 2) problem.more_sets = sides[1].view();

  io::ResultWriter& result = open_result(run, sides, job.points);
  record(problem.settings, result);
  record_points(sides, result);
  result.attribute("effort", job.effort);
  const Range share = problem.pairs.share_of(run.shard(), set_sizes(problem));
  run.mark_part(share, problem.pairs.size(), sides, problem.pairs);
  result.create("pairs", ScalarType::int64, {share.count, 2});
  result.create("pose", ScalarType::float64, {share.count, pose_columns(dimensions)});
  result.create("cost", ScalarType::float64, {share.count});

  Estimate estimate = cpu::estimate(problem);
  estimate.untiled_bytes = held_bytes(problem.sets);
  run.back_end().choose(estimate, static_cast<double>(share.count));
  problem.pairs = problem.pairs.slice(share);
  Index next = share.first;
  const double written = timings.write;
  run.back_end().compute(problem, AlignmentSink([&](std::span<const Alignment> found) {
                           write_alignments(found, std::exchange(next, next + std::ssize(found)),
                                            dimensions, result);
                         }));
  timings.compute -= timings.write - written;
  return {run.finish(concat(counted(share.count, "pair"), " in ", dimensions, "D (",
                            describe(problem.settings), ")"))};
}

}  // namespace gpudist
