#include <iomanip>
#include <memory>

#include "io/picture.hpp"
#include "fusion/alignments.hpp"
#include "io/results/guards.hpp"
#include "job/run.hpp"
#include "log.hpp"
#include "overlap/point_input.hpp"
#include "pose_search.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  PointOptions points;
  JobOptions job;
  std::optional<io::Source> registration;
  std::optional<std::string> image;
  int symmetry = 1;
  double effort = 1;
};

std::string as_png_name(const std::string& text) {
  if (!lower_case(text).ends_with(".png")) throw InputError("expected a name that ends in .png");
  return text;
}

int as_symmetry(const std::string& text) {
  const int symmetry = as_count(text);
  if (symmetry > kMostSymmetry) throw InputError("expected at most ", kMostSymmetry);
  return symmetry;
}

io::PointCollection read_particles(const Options& options) {
  const std::optional<io::Source>& source = options.points.sources.in;
  if (!source) throw InputError("no input; give --in FILE");
  if (options.registration) io::refuse_shared_pipe(*source, *options.registration);
  std::vector<io::PointCollection> sides = options.points.read(Formula::fusion2d);
  if (sides.size() > 1) {
    throw InputError(source->text(), " holds the two sets a and b, but fuse takes a collection; ",
                     "'gpudist register' aligns two sets");
  }
  if (sides[0].count() == 0) throw InputError(sides[0].name, " has no points to fuse");
  return std::move(sides[0]);
}

std::vector<std::string> header_for(const io::PointCollection& particles) {
  return split(concat("set,", io::pose_header(particles.dimensions), ",inlier,fit",
                      particles.names.empty() ? "" : ",name"),
               ',');
}

void write_rows(const Fused& fused, const io::PointCollection& particles, io::CsvWriter& csv) {
  for (std::size_t set = 0; set < fused.poses.size(); ++set) {
    csv.field(set);
    for (const double value : fused.poses[set].row(particles.dimensions)) csv.field(value);
    csv.field(fused.inlier[set]);
    csv.field(fused.fit[set]);
    if (!particles.names.empty()) csv.field(particles.names[set]);
    csv.end_row();
  }
}

void write_arrays(const Fused& fused, const PointSets& sets, io::Hdf5Result& result) {
  const auto store = [&](const char* name, const std::vector<Index>& shape,
                         std::span<const double> values) {
    result.create(name, ScalarType::float64, shape);
    result.write(name, 0, values);
  };
  const Index dimensions = sets.dimensions;
  std::vector<double> poses;
  for (const Motion& pose : fused.poses) {
    std::ranges::copy(pose.row(sets.dimensions), std::back_inserter(poses));
  }
  store("pose", {sets.sets(), pose_columns(sets.dimensions)}, poses);
  store("fit", {sets.sets()}, fused.fit);
  result.create("inlier", ScalarType::uint8, {sets.sets()});
  result.write<std::uint8_t>("inlier", 0, fused.inlier);
  result.create("offsets", ScalarType::int64, {sets.sets() + 1});
  result.write("offsets", 0, sets.offsets);
  store("points", {sets.count, dimensions}, std::span(sets.points, sets.count * dimensions));
  if (sets.spread == Spread::full) {
    return store("covariance", {sets.count, dimensions, dimensions},
                 std::span(sets.variances, sets.count * dimensions * dimensions));
  }
  std::vector<double> sigmas(sets.variances, sets.variances + sets.count);
  for (double& sigma : sigmas) sigma = std::sqrt(sigma);
  store("sigma", {sets.count}, sigmas);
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

int run(const Options& options) {
  const std::optional<io::Source>& source = options.points.sources.in;
  Job job("fuse", options.job, {source, options.registration});
  Timings& timings = job.timings();
  std::vector sides{timed(timings.read, [&] { return read_particles(options); })};
  const io::PointCollection& particles = sides[0];
  std::vector<Alignment> pairs;
  if (options.registration) {
    pairs =
        timed(timings.read, [&] { return io::read_alignments(*options.registration, particles); });
  }
  std::optional<io::OutputFile> image;
  if (options.image) {
    job.add_output("--image", *options.image);
    if (!options.job.overwrite) io::require_picture(*options.image);
    image.emplace(*options.image);
  }
  const int dimensions = particles.dimensions;
  job.open_output(header_for(particles));
  announce(sides);
  if (particles.sets() == 1) {
    log::warning(particles.name, " is one set, with nothing to fuse it with; --group-by names ",
                 "the column that splits a table into particles");
  }

  const Fusion problem{particles.view(), pairs, options.symmetry, options.effort};
  BackEnd back_end = back_end_for(problem, options.job.back_end, timings);
  Fused fused;
  {
    ProgressBar bar(static_cast<double>(searches_in(problem)));
    search_poses(problem, fused, back_end, bar, timings);
  }
  const MovedPoints points =
      timed(timings.compute, [&] { return moved(problem.sets, fused.poses); });
  const PointSets sets{dimensions,           particles.count(),
                       points.points.data(), points.variances.data(),
                       points.spread,        particles.offsets};
  const auto resolution = timed(timings.compute, [&] { return resolution_of(sets, fused); });

  timed(timings.write, [&] {
    if (image) image->write(io::encode_png(io::picture_of(sets, fused, particles.unit)));
    io::Hdf5Result* result = job.hdf5();
    if (result == nullptr) return write_rows(fused, particles, *job.csv());
    options.points.record(particles, *result);
    result->attribute("symmetry", options.symmetry);
    result->attribute("effort", options.effort);
    if (!particles.unit.empty()) result->attribute("units", particles.unit);
    if (!particles.names.empty()) result->strings("names", particles.names);
    write_arrays(fused, sets, *result);
    if (!resolution) return;
    result->create("resolution", ScalarType::float64, {});
    result->write<double>("resolution", 0, {&*resolution, 1});
  });
  if (image) image->commit();
  job.finish(summary_of(fused, resolution, particles));
  return kExitDone;
}

}  // namespace

void add_fuse(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand =
      program.add("fuse", "Merge the particles of a collection into one sharp structure",
                  [options] { return run(*options); });
  options->points.declare_collection(subcommand);
  declare_effort(subcommand, options->effort);
  subcommand
      .option("--symmetry", "N", into(options->symmetry, as_symmetry),
              "The structure repeats N times about one axis; keeps bright sites from piling up")
      .option("--registration", "SOURCE", into(options->registration, as_source),
              "Start from the pairs in an HDF5 result of 'gpudist register'");
  options->job.declare(subcommand);
  subcommand
      .option("--image", "FILE", into(options->image, as_png_name),
              "Draw the fusion as a PNG with a scale bar; in 3D, from three sides")
      .examples(
          {"gpudist fuse --in particles.mat --out fused.h5 --image fused.png",
           "gpudist fuse --in pores_picked.hdf5 --symmetry 8 --image pore.png --out poses.csv",
           "gpudist fuse --in particles.h5 --registration pairs.h5 --out fused.h5"});
}

}  // namespace gpudist::app
