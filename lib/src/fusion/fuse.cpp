#include "fusion/alignments.hpp"
#include "fusion/cpu/registration.hpp"
#include "fusion/fused_picture.hpp"
#include "fusion/moved.hpp"
#include "fusion/outputs.hpp"
#include "io/points/localization_files.hpp"
#include "kernels/fusion/registration.hpp"

namespace gpudist {
namespace {

Sides read_particles(Run& run, const Fuse& job) {
  if (!job.in) throw InputError("no input; give `in = FILE`");
  if (job.registration) io::refuse_shared_pipe(*job.in, *job.registration);
  io::PointReading reading{job.points};
  reading.shows_lengths = true;
  reading.carries_columns = reading.writes_lengths = job.layout != PointLayout::plain;
  Sides sides = read_sides(run, {job.in}, reading);
  if (sides.size() > 1) {
    throw InputError(job.in->text(), " holds the two sets a and b, but fuse takes a collection; ",
                     "`register()` aligns two sets");
  }
  if (sides[0].count() == 0) throw InputError(sides[0].name, " has no points to fuse");
  if (sides[0].sets() == 1) {
    throw InputError(
        sides[0].name, " is one set, with nothing to fuse it with; `pick()` cuts the ",
        "particles out of a whole field, and `group_by` names a column that tells them apart");
  }
  return sides;
}

void add_structure(const std::string& group, const Structure& structure,
                   std::vector<Array>& datasets) {
  datasets.push_back({group + "symmetry", ScalarType::int32, {}, &structure.symmetry});
  if (structure.resolution)
    datasets.push_back({group + "resolution", ScalarType::float64, {}, &*structure.resolution});
  if (!structure.frc.empty())
    datasets.push_back(Array::of(group + "frc", structure.frc, {std::ssize(structure.frc) / 2, 2}));
}

void write_fusion(const Fused& fused, const io::PointCollection& points, io::ResultWriter& result) {
  result.attribute("symmetry", fused.structures[0].symmetry);
  result.attribute("classes", std::ssize(fused.structures));
  std::vector<double> poses;
  for (const Motion& pose : fused.poses)
    std::ranges::copy(pose.row(points.dimensions), std::back_inserter(poses));
  std::vector datasets{Array::of("pose", poses, {points.sets(), pose_columns(points.dimensions)}),
                       Array::of("fit", fused.fit), Array::of("inlier", fused.inlier),
                       Array::of("class", fused.classes)};
  std::ranges::copy(collection_datasets(points), std::back_inserter(datasets));
  add_structure("", fused.structures[0], datasets);
  for (std::size_t k = 0; k < fused.structures.size(); ++k)
    add_structure(concat("classes/", k, "/"), fused.structures[k], datasets);
  result.store(datasets);
}

/// The inliers, with the classes side by side, and with nothing at a negative x or y.
io::PointCollection laid_out(const io::PointCollection& points, const Fused& fused) {
  std::vector<Index> rows;
  std::vector<Index> offsets{0};
  io::Column classes{"class"};
  double reach = 0;
  for (Index set = 0; set < points.sets(); ++set) {
    for (Index row = points.offsets[set]; row < points.offsets[set + 1] && fused.inlier[set] != 0;
         ++row) {
      rows.push_back(row);
      classes.values.resize(rows.size());
      classes.values.back() = static_cast<double>(fused.classes[set]);
      for (const int axis : {0, 1})
        reach = std::max(reach, std::abs(points.points[row * points.dimensions + axis]));
    }
    offsets.push_back(std::ssize(rows));
  }
  io::PointCollection chosen = points.subset(rows, offsets);
  chosen.names = points.names;
  reach += fused.sigma;
  for (Index row = 0; row < chosen.count(); ++row) {
    chosen.points[row * chosen.dimensions] += reach * (1 + 2 * classes.values[row]);
    chosen.points[row * chosen.dimensions + 1] += reach;
  }
  std::erase_if(chosen.columns, [](const io::Column& column) { return column.title == "class"; });
  chosen.columns.push_back(std::move(classes));
  return chosen;
}

std::string summary_of(const Fused& fused, const io::PointCollection& points) {
  std::vector<std::string> parts;
  for (const Structure& structure : fused.structures) {
    const Index sets = std::ranges::count(fused.classes, std::ssize(parts));
    parts.push_back((fused.structures.size() > 1
                         ? concat("class ", parts.size(), " of ", counted(sets, "set"), ", ")
                         : "") +
                    describe(structure, points));
  }
  return concat(std::ranges::count(fused.inlier, 1), " of ", counted(points.sets(), "set"),
                " fused", parts.size() > 1 ? "; " : ", ", join(parts, "; "));
}

/// For a layout of another program, which needs to know the unit.
io::LocalizationWriter open_foreign(Run& run, const Fuse& job,
                                    const io::PointCollection& particles) {
  if (!run.destination()) throw InputError("`layout` is that of a file; set `out`");
  if (particles.unit.empty()) {
    throw InputError("`layout` needs lengths in nm, and ", particles.name, " names no unit; give ",
                     "the size of its pixels with `pixel_size`, or 1 if it is in nm");
  }
  if (!io::nanometres_in(particles.unit, particles.pixel_size)) {
    throw InputError("`layout` needs lengths in nm, and the size of the unit '", particles.unit,
                     "' of ", particles.name, " is not known",
                     particles.unit == "px" ? "; give it with `pixel_size`" : "");
  }
  if (job.layout == PointLayout::thunderstorm) {
    if (!run.writes_text())
      throw InputError("`layout = thunderstorm` is a table; set `out = FILE.csv`");
    return std::bind_front(io::write_thunderstorm, std::ref(*run.result().csv()));
  }
  if (run.writes_text() || !run.destination()->target.path.empty())
    throw InputError("`layout = picasso` needs an HDF5 file of its own, as in `out = fused.hdf5`");
  run.add_input(io::picasso_notes(job.in->file));
  run.add_output("Picasso's .yaml", io::picasso_notes(run.destination()->target.file));
  return io::picasso_writer(*run.destination());
}

}  // namespace

FusedPoints solve(Context& context, Fuse job, const Output& output) {
  refuse_gpu_kernel(context, "a search for poses");
  validate_effort(job.effort);
  require_field(job.symmetry.value_or(1) >= 1 && job.symmetry <= kMostSymmetry, "symmetry",
                "from 1 to 64");
  require_field(job.classes.value_or(1) >= 1 && job.classes <= kMostClasses, "classes",
                "from 1 to 16");
  require_field(!output.shard, "shard", "left out, as fuse cannot be split");
  Run run("fuse", context, output, {&job.in, &job.registration});
  Timings& timings = run.timings();
  std::optional<io::OutputFile> image = run.open_image(job.image);
  Sides sides = read_particles(run, job);
  io::PointCollection& particles = sides[0];
  require_field(job.classes <= particles.sets(), "classes", "at most the number of sets");
  std::vector<Alignment> pairs;
  if (job.registration)
    pairs = timed(timings.read, [&] { return read_alignments(*job.registration, particles); });
  io::LocalizationWriter foreign;
  if (job.layout != PointLayout::plain) {
    foreign = open_foreign(run, job, particles);
  } else {
    run.result();  // to refuse the output before the work
  }

  const Fusion problem{particles.view(), pairs, job.symmetry, job.classes, job.effort};
  Estimate estimate = cpu::estimate(problem);
  estimate.untiled_bytes = held_bytes(problem.sets);
  run.back_end().choose(estimate, static_cast<double>(searches_in(problem)));
  Fused fused;
  run.back_end().compute(problem, fused);
  timed(timings.compute, [&] { move_sets(particles, fused.poses); });

  if (image)
    timed(timings.write, [&] { image->write(io::encode_png(picture_of(particles, fused))); });
  if (foreign) {
    run.log(LogLevel::info, particles.description);
    timed(timings.write, [&] { foreign(laid_out(particles, fused)); });
  } else {
    io::ResultWriter& result = open_result(run, sides, job.points);
    result.attribute("effort", job.effort);
    if (!particles.unit.empty()) result.attribute("units", particles.unit);
    if (!particles.names.empty()) result.name_items(particles.names);
    write_fusion(fused, particles, result);
  }
  if (image) image->commit();
  return {run.finish(summary_of(fused, particles))};
}

}  // namespace gpudist
