#include "fusion/outputs.hpp"
#include "fusion/panel.hpp"
#include "fusion/picking/picking.hpp"
#include "fusion/samples.hpp"
#include "io/points/localization_files.hpp"

namespace gpudist {
namespace {

using picking::Discs;

io::PointCollection read_field(Run& run, const Pick& job) {
  constexpr Index kBytesPerPoint = 96;
  if (!job.in) throw InputError("no input; give `in = FILE`");
  io::PointReading reading{job.points};
  reading.pool = reading.carries_columns = reading.writes_lengths = reading.shows_lengths = true;
  Sides sides = read_sides(run, {job.in}, reading);
  if (sides.size() > 1)
    throw InputError(job.in->text(), " holds the two sets a and b; name one, as FILE:/a");
  io::PointCollection& field = sides[0];
  if (field.count() == 0) throw InputError(field.name, " has no points to pick from");
  io::require_room_for_points(job.in->policy, field.name,
                              field.count() * (kBytesPerPoint + 16 * std::ssize(field.columns)));
  return std::move(field);
}

/// The points of each disc, in the field's order. One in several discs goes to the likeliest.
std::vector<std::vector<Index>> rows_of(const Discs& discs, const picking::Field& field,
                                        Index count) {
  std::vector<std::pair<float, int>> owners(count, {0, -1});
  const double radius = discs.profile.radius();
  for (int disc = 0; disc < std::ssize(discs.centres); ++disc) {
    const auto [x, y] = discs.centres[disc];
    field.points.for_each_near(x, y, radius, [&](const PlaneIndex::Entry& point, double squared) {
      const double claim = discs.profile.at(squared) + 0.01 * (2 - squared / (radius * radius));
      owners[point.number] = std::max(owners[point.number], {static_cast<float>(claim), disc});
    });
  }
  std::vector<std::vector<Index>> rows(discs.centres.size());
  for (Index row = 0; row < count; ++row) {
    if (owners[row].second >= 0) rows[owners[row].second].push_back(row);
  }
  return rows;
}

/// Drops the points that lie far above or below a particle, and gives the mean height of the rest.
double cut_in_height(std::vector<Index>& rows, const io::PointCollection& field, double radius) {
  Weighted heights;
  Weighted sigmas;
  for (const Index row : rows) {
    heights.emplace_back(field.points[3 * row + 2], 1);
    sigmas.emplace_back(field.sigma(row, 2), 1);
  }
  const double middle = quantile(heights, 0.5);
  const double reach = 1.5 * radius + 3 * quantile(sigmas, 0.5);
  std::erase_if(rows,
                [&](Index row) { return std::abs(field.points[3 * row + 2] - middle) > reach; });
  Mean mean;
  for (const Index row : rows) mean.add(field.points[3 * row + 2]);
  return mean.value();
}

/// The whole field and, if particles are specks in that, a part of it.
io::Picture picture_of(const io::PointCollection& field, const Discs& discs, double sigma) {
  constexpr int kSide = 1200;
  constexpr double kLeastRadius = 10;  // in pixels
  Panel::Place middle{};
  Panel::Place extent{};
  const double radius = discs.profile.radius();
  for (const int axis : {0, 1}) {
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    for (const picking::Place& centre : discs.centres) {
      lowest = std::min(lowest, centre[axis]);
      highest = std::max(highest, centre[axis]);
    }
    // A few points far outside the field do not shrink it.
    Weighted values;
    for (Index row = 0; row < field.count(); row += divide_up(field.count(), 16 * kKiB))
      values.emplace_back(field.points[row * field.dimensions + axis], 1);
    lowest = std::min(lowest - radius, quantile(values, 0.001));
    highest = std::max(highest + radius, quantile(values, 0.999));
    middle[axis] = (lowest + highest) / 2;
    extent[axis] = 1.04 * (highest - lowest);
  }
  const double pixel = std::max(extent[0], extent[1]) / kSide;
  const int height = std::max(static_cast<int>(extent[1] / pixel), kSide / 4);
  const bool has_detail = radius < kLeastRadius * pixel;
  io::Picture picture(kSide * (has_detail ? 2 : 1), height);
  const auto draw = [&](int left, Panel::Place centre, double size, const std::string& title) {
    Panel panel(picture, left, 0, kSide, height, centre, size);
    for (Index row = 0; row < field.count(); ++row)
      panel.add({field.points[row * field.dimensions], field.points[row * field.dimensions + 1]},
                1);
    panel.paint(sigma);
    for (const picking::Place& at : discs.centres) panel.circle(at, radius);
    panel.label(title);
    panel.scale_bar(field);
  };
  draw(0, middle, pixel,
       concat(counted(std::ssize(discs.centres), "particle"), " of ",
              length_text(discs.diameter, field)));
  if (has_detail) {
    const auto from_middle = [&](const picking::Place& at) {
      return std::hypot(at[0] - middle[0], at[1] - middle[1]);
    };
    draw(kSide, std::ranges::min(discs.centres, {}, from_middle), radius / (2 * kLeastRadius),
         "the middle");
    picture.fill(kSide - 1, 0, 2, height, io::Picture::kWhite);
  }
  return picture;
}

Discs find_discs(const picking::Field& sites, const io::PointCollection& field, const Pick& job,
                 int threads) {
  if (sites.sites.empty())
    throw InputError(field.name,
                     " has no particles: its points are nowhere denser than chance makes them");
  const std::optional<double> diameter =
      job.diameter ? job.diameter : picking::find_diameter(sites);
  std::optional<Discs> discs;
  if (diameter) discs = picking::find_discs(sites, *diameter, job.diameter.has_value(), threads);
  // Any field is one particle of its own size.
  if (!discs || (!job.diameter && discs->centres.size() < 3)) {
    throw InputError("the ", counted(std::ssize(sites.sites), "dense spot"), " of ", field.name,
                     " do not gather in particles of one size; give `diameter`",
                     field.unit.empty() ? "" : " in ", field.unit);
  }
  if (discs->centres.empty())
    throw InputError(field.name, " has no particles of ", length_text(*diameter, field));
  return std::move(*discs);
}

}  // namespace

Picks solve(Context& context, Pick job, const Output& output) {
  refuse_gpu_kernel(context, "pick");
  require_field(!job.diameter || (*job.diameter > 0 && *job.diameter < kLargestCoordinate),
                "diameter", "above 0");
  require_field(!output.shard, "shard", "left out, as pick cannot be split");
  Context on_cpu = context;
  on_cpu.device = Context::Device::cpu;
  Run run("pick", on_cpu, output, {&job.in});
  Timings& timings = run.timings();
  std::optional<io::OutputFile> image = run.open_image(job.image);
  const io::PointCollection field = read_field(run, job);
  run.result();  // to refuse the output before the work

  std::optional<PhaseTimer> timer(timings.compute);
  const picking::Field sites = picking::find_sites(field.view(), context.threads);
  const Discs discs = find_discs(sites, field, job, context.threads);
  std::vector<Index> rows;
  std::vector<Index> offsets{0};
  std::vector<double> centres;
  std::vector<std::vector<Index>> owned = rows_of(discs, sites, field.count());
  for (std::size_t disc = 0; disc < owned.size(); ++disc) {
    if (owned[disc].empty()) continue;
    centres.insert(centres.end(), discs.centres[disc].begin(), discs.centres[disc].end());
    if (field.dimensions == 3)
      centres.push_back(cut_in_height(owned[disc], field, discs.profile.radius()));
    std::ranges::sort(owned[disc], {}, [&](Index row) { return field.rows[row]; });
    rows.insert(rows.end(), owned[disc].begin(), owned[disc].end());
    offsets.push_back(std::ssize(rows));
  }
  Sides picked(1);
  io::PointCollection& particles = picked[0] = field.subset(rows, offsets);
  std::erase_if(particles.columns, [](const io::Column& column) { return column.title == "row"; });
  timer.reset();
  timings.device = "cpu";
  timings.kernel = "discs";

  if (image)
    timed(timings.write,
          [&] { image->write(io::encode_png(picture_of(field, discs, sites.sigma))); });
  io::ResultWriter& result = open_result(run, picked, job.points);
  result.attribute("diameter", discs.diameter);
  result.attribute("radius", discs.profile.radius());
  if (!field.unit.empty()) result.attribute("units", field.unit);
  if (io::CsvWriter* csv = result.csv()) {
    timed(timings.write, [&] { io::write_point_table(*csv, particles); });
  } else {
    std::vector<Array> datasets = collection_datasets(particles);
    datasets.push_back(Array::of("row", particles.rows));
    datasets.push_back(Array::of("centre", centres, {particles.sets(), field.dimensions}));
    result.store(datasets);
  }
  if (image) image->commit();
  return {run.finish(concat(counted(particles.sets(), "particle"), " of ",
                            length_text(discs.diameter, field), ", with ", particles.count(),
                            " of ", counted(field.count(), "point")))};
}

}  // namespace gpudist
