#include "subcommands.hpp"

namespace gpudist::app {
namespace {

void declare_reading(Subcommand& subcommand, PointOptions& points, bool has_sets = true) {
  if (has_sets) {
    subcommand.option("--group-by", "COLUMN", into(points.group_by, as_text),
                      "The column that splits a table into sets (default: group)");
  }
  subcommand
      .option("--pixel-size", "NM", into(points.pixel_size, as_positive),
              "A camera pixel in nm (default: from Picasso's .yaml). pick and fuse take points\n"
              "without a unit as such pixels, so 1 says that they are in nm")
      .flag("--ignore-z", points.ignore_z, "Read 3D points as 2D")
      .heading("Uncertainty (S is a standard deviation, never a variance)")
      .option("--sigma", "S", into(points.sigma, as_positive), "Give every point this one")
      .option("--sigma-z", "S", into(points.sigma_z, as_positive), "The same, along z only")
      .option("--min-sigma", "S", into(points.min_sigma, as_positive),
              "Raise smaller ones, and zero, to S")
      .option("--max-sigma", "S", into(points.max_sigma, as_positive),
              "Drop points above S on any axis");
}

template <class Job>
void declare_sides_and_cost(Subcommand& subcommand, JobOptions<Job>& options) {
  Job& job = options.job;
  subcommand.heading(kInputHeading)
      .source("--in", job.in,
              "Groups a and b, or a collection: HDF5, Picasso, ThunderSTORM, SMAP, MATLAB or CSV")
      .source("--a", job.a, "The set that stays in place")
      .source("--b", job.b, "The set that poses move");
  options.table.declare(subcommand);
  options.other_table.declare(subcommand, "b");
  subcommand.flag("--pool", job.points.pool,
                  "Take all the sets of an input as one, such as a field of picks");
  declare_reading(subcommand, job.points);
  subcommand.excludes("--group-by", {"--a", "--b"})
      .heading("Cost (d is two points' difference, S their summed covariance, q = d' S^-1 d)")
      .option("--formula", "NAME", into(job.cost.formula, one_named<Formula>(kFormulas)),
              "plain: exp(-q); fusion2d: exp(-q/2) / sqrt(det S); fusion3d: exp(-q) / sqrt(det S); "
              "gauss: exp(-|d|^2 / W^2) / (m n)")
      .option("--width", "W", into(job.cost.width, as_positive), "The width for gauss")
      .option("--normalize", "NAME",
              into(job.cost.normalize, one_named<Normalization>(kNormalizations)),
              "Divide by none (default), count: m n, or self: sqrt(cost(a,a) cost(b,b))")
      .option("--precision", "NAME", into(job.cost.precision, one_named<Precision>(kPrecisions)),
              "float64 (default; relative error 1e-12) or float32 (1e-5)")
      .flag("--dense", job.cost.dense, "Skip no pair of points, however far apart");
}

Subcommand& declare_effort(Subcommand& subcommand, double& effort) {
  return subcommand.heading("Search").option(
      "--effort", "E", into(effort, as_positive),
      "Try E times as many poses, in about E times as long (default 1)");
}

std::optional<int> as_count_or_auto(const std::string& text) {
  if (lower_case(text) == "auto") return std::nullopt;
  if (parse_number<int>(text).value_or(0) < 1)
    throw InputError("expected auto, or a whole number from 1");
  return parse_number<int>(text);
}

}  // namespace

void add_pick(CommandLine& program) {
  auto [subcommand, options] =
      add_job<Pick>(program, "pick", "Cut the particles out of a whole field of localizations");
  Pick& job = options.job;
  subcommand.heading(kInputHeading)
      .source("--in", job.in, "The field: HDF5, Picasso, ThunderSTORM, SMAP, MATLAB or CSV");
  options.table.declare(subcommand);
  declare_reading(subcommand, job.points, false);
  subcommand.heading("Particles")
      .option("--diameter", "D", into(job.diameter, as_positive),
              "Their size, in the unit of the points (default: from the data)");
  options.declare(subcommand);
  subcommand
      .option("--image", "FILE", into(job.image, as_text), "Draw the field and its picks as a PNG")
      .examples({"gpudist pick --in field.csv --out particles.h5 --image picks.png",
                 "gpudist pick --in locs.hdf5 --diameter 0.8 --out particles.h5"});
}

void add_expdist(CommandLine& program) {
  auto [subcommand, options] = add_job<Expdist>(
      program, "expdist", "The overlap of point sets with uncertainties: one pair or every pair");
  declare_sides_and_cost(subcommand, options);
  subcommand
      .source("--poses", options.job.poses,
              "Rows of angle,tx,ty or qw,qx,qy,qz,tx,ty,tz that move b, or one for each set")
      .flag("--gradient", options.job.gradient, "Add each cost's derivatives by its pose");
  options.declare(subcommand, "poses, or pairs of sets");
  subcommand.examples(
      {"gpudist expdist --in pair.h5",
       "gpudist expdist --a x.csv --b y.csv --poses poses.csv --gradient",
       "gpudist expdist --in particles.h5 --formula fusion2d --out costs.h5",
       "gpudist expdist --in locs_picked.hdf5 --max-sigma 0.1 --normalize self --out costs.csv"});
}

void add_register(CommandLine& program) {
  auto [subcommand, options] = add_job<Register>(
      program, "register", "The pose that best lays one point set on another, for every pair");
  declare_sides_and_cost(subcommand, options);
  declare_effort(subcommand, options.job.effort)
      .source("--pairs", options.job.pairs,
              "Only these pairs: two set numbers, from 0, on each line", "FILE");
  options.declare(subcommand, "pairs");
  subcommand.examples({"gpudist register --in particles.h5 --out pairs.h5",
                       "gpudist register --a fixed.csv --b moving.csv",
                       "gpudist register --in particles.mat --pairs pairs.txt --effort 4"});
}

void add_fuse(CommandLine& program) {
  auto [subcommand, options] =
      add_job<Fuse>(program, "fuse", "Merge the particles of a collection into sharp structures");
  Fuse& job = options.job;
  subcommand.heading(kInputHeading)
      .source("--in", job.in,
              "A collection of sets: HDF5, Picasso, ThunderSTORM, SMAP, MATLAB or CSV");
  options.table.declare(subcommand);
  declare_reading(subcommand, job.points);
  declare_effort(subcommand, job.effort)
      .option("--classes", "K|auto", into(job.classes, as_count_or_auto),
              "Sort the sets into K structures (default: as many as the data show)")
      .option("--symmetry", "N|auto", into(job.symmetry, as_count_or_auto),
              "Each repeats N times about one axis; 1 is none (default: what the data show)")
      .source("--registration", job.registration,
              "Start from the pairs in an HDF5 result of 'gpudist register'");
  options.declare(subcommand);
  subcommand
      .option("--image", "FILE", into(job.image, as_text),
              "Draw each class as a PNG with a scale bar; in 3D, from three sides")
      .option("--layout", "NAME", into(job.layout, one_named<PointLayout>(kPointLayouts)),
              "plain (default), or the fused localizations for picasso or thunderstorm")
      .examples({"gpudist fuse --in particles.mat --out fused.h5 --image fused.png",
                 "gpudist fuse --in pores_picked.hdf5 --layout picasso --out pores_fused.hdf5",
                 "gpudist fuse --in particles.h5 --registration pairs.h5 --out fused.h5"});
}

}  // namespace gpudist::app
