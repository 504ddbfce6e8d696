#include <algorithm>

#include "core/parallel.hpp"
#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/overlap.hpp"
#include "overlap/cpu/engine.hpp"
#include "overlap/point_input.hpp"

namespace gpudist {
namespace {

struct Input {
  OverlapSettings settings;
  Sides sides;
  std::vector<Pose> poses;
};

void check_collection(const Expdist& job, const Input& input, Shard shard) {
  const io::PointCollection& all = input.sides[0];
  if (job.gradient) {
    throw InputError("`gradient` is for two sets, but ", all.name, " is a collection of ",
                     counted(all.sets(), "set"), "; name two sets with `a` and `b`");
  }
  if (job.poses && std::ssize(input.poses) != all.sets()) {
    throw InputError(job.poses->text(), " has ", counted(std::ssize(input.poses), "pose"), ", but ",
                     all.name, " has ", counted(all.sets(), "set"),
                     "; a collection takes one pose for each set");
  }
  const Index sets = std::min(all.sets(), kMostPoints);
  const Index bytes = sets * sets * kBytesOf<double>;
  if (bytes / shard.count > usable_memory()) {
    throw InputError(all.name, " has ", all.sets(), " sets, whose matrix of costs takes ",
                     size_text(bytes), ", and this machine has ", size_text(usable_memory()),
                     "; check the offsets or the group column, or split the job with `shard`");
  }
}

/// For the `whole` job, of which this shard has `pairs` pairs of points.
template <class Problem>
void choose_back_end(Run& run, const Problem& whole, const Sides& sides, double pairs) {
  Estimate estimate = cpu::estimate(whole);
  for (const io::PointCollection& side : sides) estimate.untiled_bytes += held_bytes(side.view());
  run.back_end().choose(estimate, pairs);
}

std::string run_pair(Run& run, const Input& input, bool has_gradient) {
  const Index columns = has_gradient ? gradient_columns(input.sides[0].dimensions) : 0;
  const Index poses = std::max<Index>(1, std::ssize(input.poses));
  const Range share = run.shard().of(poses);
  run.mark_part(share, poses, input.sides, input.poses);

  PosedOverlap problem{input.sides[0].view(), input.sides[1].view(), input.poses, input.settings};
  const Index a = problem.a.count;
  const Index b = problem.b.count;
  choose_back_end(run, problem, input.sides,
                  static_cast<double>(a * b) * static_cast<double>(share.count));
  if (!input.poses.empty()) problem.poses = problem.poses.subspan(share.first, share.count);
  std::vector<double> cost(share.count);
  std::vector<double> gradient(share.count * columns);
  if (!cost.empty()) run.back_end().compute(problem, cost, gradient);
  std::vector datasets{Array::of("cost", cost)};
  if (has_gradient) datasets.push_back(Array::of("gradient", gradient, {share.count, columns}));
  run.result().store(datasets, share.first);
  return concat(counted(share.count, "cost"), " of ", a, " x ", b, " points");
}

/// A shard and CSV list pairs of sets, in place of the matrix.
std::string run_collection(Run& run, const Input& input) {
  OverlapMatrix problem{input.sides[0].view(), input.poses, input.settings};
  const Index sets = problem.sets.sets();
  std::vector<Index> sizes(sets);
  for (Index set = 0; set < sets; ++set) sizes[set] = problem.sets.size_of(set);
  const PairList all = PairList::triangle(static_cast<std::int32_t>(sets));
  const Range share = all.share_of(run.shard(), sizes);
  run.mark_part(share, all.size(), input.sides, input.poses);

  const PairList pairs = all.slice(share);
  choose_back_end(run, problem, input.sides, pairs.comparisons(sizes));
  const bool is_matrix = !run.writes_text() && !run.is_sharded();
  if (!is_matrix) problem.pairs = &pairs;
  std::vector<double> cost(is_matrix ? sets * sets : pairs.size());
  if (!cost.empty()) run.back_end().compute(problem, cost);
  io::ResultWriter& result = run.result();
  result.attribute("shard_sets", sets);
  if (is_matrix) {
    result.store({Array::of("cost", cost, {sets, sets})});
  } else {
    result.create("pairs", ScalarType::int64, {pairs.size(), 2});
    result.create("cost", ScalarType::float64, {pairs.size()});
    for_each_piece({0, pairs.size()}, 32 * kKiB, 1, [&](Range piece) {
      std::vector<Index> numbers;
      for (Index i = piece.first; i < piece.end(); ++i)
        numbers.insert(numbers.end(), {pairs[i].a, pairs[i].b});
      result.write({share.first + piece.first,
                    {Array::of("pairs", numbers, {piece.count, 2}),
                     Array::of("cost", std::span(cost).subspan(piece.first, piece.count))}});
    });
  }
  return concat(run.is_sharded() ? concat(pairs.size(), " of the ") : "", sets, " x ", sets,
                " costs among ", counted(problem.sets.count, "point"));
}

}  // namespace

Costs solve(Context& context, Expdist job, const Output& output) {
  refuse_gpu_kernel(context, "expdist");
  Run run("expdist", context, output, {&job.in, &job.a, &job.b, &job.poses});
  Input input{settings_of(job.cost, Formula::plain)};
  for (const std::optional<Source>& source : {job.in, job.a, job.b}) {
    if (source && job.poses) io::refuse_shared_pipe(*source, *job.poses);
  }
  input.sides = read_sides(run, {job.in, job.a, job.b},
                           {job.points, input.settings.formula != Formula::gauss});
  if (job.poses)
    input.poses =
        timed(run.timings().read, [&] { return io::read_poses(*job.poses, input.sides.back()); });
  const bool is_collection = input.sides.size() == 1;
  if (is_collection) check_collection(job, input, run.shard());
  record(input.settings, open_result(run, input.sides, job.points));
  const std::string summary =
      is_collection ? run_collection(run, input) : run_pair(run, input, job.gradient);
  return {run.finish(concat(summary, " (", describe(input.settings), ")"))};
}

}  // namespace gpudist
