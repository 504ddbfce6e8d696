#include <iomanip>

#include "fusion/alignments.hpp"
#include "fusion/cpu/registration.hpp"
#include "io/picture.hpp"
#include "io/results/guards.hpp"
#include "kernels/fusion/registration.hpp"
#include "overlap/point_input.hpp"

namespace gpudist {
namespace {

Sides read_particles(Run& run, const Fuse& job) {
  if (!job.in) throw InputError("no input; give `in = FILE`");
  if (job.registration) io::refuse_shared_pipe(*job.in, *job.registration);
  Sides sides = read_sides(run, {job.in}, job.points, Formula::fusion2d);
  if (sides.size() > 1) {
    throw InputError(job.in->text(), " holds the two sets a and b, but fuse takes a collection; ",
                     "`register()` aligns two sets");
  }
  if (sides[0].count() == 0) throw InputError(sides[0].name, " has no points to fuse");
  return sides;
}

void write_fusion(const Fused& fused, const PointSets& sets, std::optional<double> resolution,
                  io::ResultWriter& result) {
  const Index dimensions = sets.dimensions;
  std::vector<double> poses;
  for (const Motion& pose : fused.poses)
    std::ranges::copy(pose.row(sets.dimensions), std::back_inserter(poses));
  const bool is_full = sets.spread == Spread::full;
  std::vector<double> sigmas(sets.variances, sets.variances + (is_full ? 0 : sets.count));
  for (double& sigma : sigmas) sigma = std::sqrt(sigma);
  std::vector datasets{Array::of("pose", poses, {sets.sets(), pose_columns(sets.dimensions)}),
                       Array::of("fit", fused.fit),
                       Array::of("inlier", fused.inlier),
                       Array::of("offsets", sets.offsets),
                       Array{"points", ScalarType::float64, {sets.count, dimensions}, sets.points},
                       is_full ? Array{"covariance",
                                       ScalarType::float64,
                                       {sets.count, dimensions, dimensions},
                                       sets.variances}
                               : Array::of("sigma", sigmas)};
  if (resolution) datasets.push_back({"resolution", ScalarType::float64, {}, &*resolution});
  result.store(datasets);
}

std::string summary_of(const Fused& fused, std::optional<double> resolution,
                       const io::PointCollection& particles) {
  std::string summary = concat(std::ranges::count(fused.inlier, 1), " of ",
                               counted(particles.sets(), "set"), " fused");
  if (!resolution) return summary;
  return concat(summary, ", resolution ", std::setprecision(3), *resolution,
                particles.unit.empty() ? "" : " ", particles.unit,
                particles.dimensions == 2 ? " by FRC" : " by FSC");
}

}  // namespace

FusedPoints solve(Context& context, Fuse job, const Output& output) {
  refuse_gpu_kernel(context, "a search for poses");
  validate_effort(job.effort);
  require_field(job.symmetry >= 1 && job.symmetry <= kMostSymmetry, "symmetry", "from 1 to 64");
  require_field(!output.shard, "shard", "left out, as fuse cannot be split");
  require_field(!job.image || lower_case(*job.image).ends_with(".png"), "image",
                "a name that ends in .png");
  Run run("fuse", context, output, {&job.in, &job.registration});
  Timings& timings = run.timings();
  const Sides sides = read_particles(run, job);
  const io::PointCollection& particles = sides[0];
  std::vector<Alignment> pairs;
  if (job.registration)
    pairs = timed(timings.read, [&] { return read_alignments(*job.registration, particles); });
  std::optional<io::OutputFile> image;
  if (job.image) {
    run.add_output("`image`", *job.image);
    if (!output.overwrite) io::require_picture(*job.image);
    image.emplace(*job.image);
  }
  io::ResultWriter& result = open_result(run, sides, job.points);
  result.attribute("symmetry", job.symmetry);
  result.attribute("effort", job.effort);
  if (!particles.unit.empty()) result.attribute("units", particles.unit);
  if (!particles.names.empty()) result.name_items(particles.names);
  if (particles.sets() == 1) {
    run.log(LogLevel::warning, particles.name,
            " is one set, with nothing to fuse it with; `group_by` names ",
            "the column that splits a table into particles");
  }

  const Fusion problem{particles.view(), pairs, job.symmetry, job.effort};
  Estimate estimate = cpu::estimate(problem);
  estimate.untiled_bytes = held_bytes(problem.sets);
  run.back_end().choose(estimate, static_cast<double>(searches_in(problem)));
  Fused fused;
  run.back_end().compute(problem, fused);
  const MovedPoints points =
      timed(timings.compute, [&] { return moved(problem.sets, fused.poses); });
  const PointSets sets{particles.dimensions,    particles.count(), points.points.data(),
                       points.variances.data(), points.spread,     particles.offsets};
  const auto resolution = timed(timings.compute, [&] { return resolution_of(sets, fused); });

  if (image)
    timed(timings.write,
          [&] { image->write(io::encode_png(picture_of(sets, fused, particles.unit))); });
  write_fusion(fused, sets, resolution, result);
  if (image) image->commit();
  return {run.finish(summary_of(fused, resolution, particles))};
}

}  // namespace gpudist
