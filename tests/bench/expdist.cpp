#include <cmath>
#include <stdexcept>

#include "data.hpp"
#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/overlap.hpp"
#include "jobs.hpp"
#include "support/cloud_views.hpp"
#include "support/device_copy.hpp"

namespace gpudist::bench {
namespace {

using test::Cloud;

Cloud rows_of(const Cloud& cloud, Index first, Index end) {
  return {cloud.dimensions,
          cloud.variance_columns,
          {cloud.points.begin() + first * cloud.dimensions,
           cloud.points.begin() + end * cloud.dimensions},
          {cloud.variances.begin() + first * cloud.variance_columns,
           cloud.variances.begin() + end * cloud.variance_columns}};
}

void require_close(double got, long double expected, Precision precision) {
  if (!(std::abs(got - expected) <= (precision == Precision::float64 ? 1e-12 : 1e-5) * expected)) {
    throw std::runtime_error("wrong cost");
  }
}

/// The loop that a user would write for isotropic points in 2D.
double plain_loop(const Cloud& a, const Cloud& b) {
  double cost = 0;
  for (Index i = 0; i < a.size(); ++i) {
    double row = 0;
    for (Index j = 0; j < b.size(); ++j) {
      const double dx = a.points[2 * i] - b.points[2 * j];
      const double dy = a.points[2 * i + 1] - b.points[2 * j + 1];
      row += std::exp(-(dx * dx + dy * dy) / (a.variances[i] + b.variances[j]));
    }
    cost += row;
  }
  return cost;
}

/// Times a job on the back end that the arguments name. On the GPU the points are on the card
/// already, unless `arrays=host` asks for the whole call from host arrays.
template <class Job>
void time_job(const Arguments& arguments, Job job,
              [[maybe_unused]] std::vector<PointSets Job::*> sides, std::span<double> cost) {
  if (!arguments.on_gpu()) {
    report_median([&] {
      if constexpr (std::is_same_v<Job, PosedOverlap>) {
        return cpu::solve(job, cost, {}, arguments.cpu_options());
      } else {
        return cpu::solve(job, cost, arguments.cpu_options());
      }
    });
    return;
  }
#if GPUDIST_HAS_CUDA
  cuda::Context context;
  std::vector<test::DeviceCopy<double>> copies;
  const auto upload = [&](const double*& values, Index count) {
    values = copies.emplace_back(std::vector(values, values + count)).data();
  };
  if (arguments.values.contains("arrays")) sides.clear();
  for (const auto side : sides) {
    PointSets& sets = job.*side;
    upload(sets.points, sets.count * sets.dimensions);
    upload(sets.variances, sets.count * variance_columns(sets.spread, sets.dimensions));
  }
  report_median([&] {
    const Stopwatch stopwatch;
    Timings timings = cuda::solve(context, job, cost);
    timings.compute = stopwatch.seconds();
    return timings;
  });
#endif
}

}  // namespace

void time_expdist(const Arguments& arguments) {
  std::mt19937 random(1);
  const Index size = arguments.number("points");
  const auto dimensions = static_cast<int>(arguments.number("dimensions"));
  const auto columns = static_cast<int>(arguments.number("variances"));
  const auto field = static_cast<double>(arguments.number("field"));
  const Cloud a = test::random_cloud(size, dimensions, columns, field, random);
  const Cloud b = test::random_cloud(size, dimensions, columns, field, random);
  const OverlapSettings settings{
      .precision = arguments.number("bits") == 32 ? Precision::float32 : Precision::float64,
      .dense = arguments.number("dense") != 0};
  std::array<double, 1> cost{};
  if (arguments.text("device") == "loop") {
    report_median([&] {
      Timings timings{.kernel = "std::exp"};
      cost[0] = timed(timings.compute, [&] { return plain_loop(a, b); });
      return timings;
    });
  } else {
    time_job(arguments, PosedOverlap{view(a), view(b), {}, settings},
             {&PosedOverlap::a, &PosedOverlap::b}, cost);
  }
  // The naive reference would take minutes; the tests hold the CPU back end to it.
  std::array<double, 1> expected{};
  cpu::solve(PosedOverlap{view(a), view(b)}, expected);
  require_close(cost[0], expected[0], settings.precision);
}

void time_expdist_matrix(const Arguments& arguments) {
  const std::string& folder = arguments.text("folder");
  const Cloud all{2, 1, read_raw<double>(folder + "/points"),
                  read_raw<double>(folder + "/variances")};
  const auto offsets = read_raw<Index>(folder + "/offsets");
  const OverlapMatrix job{view(all, offsets)};
  const Index sets = job.sets.sets();
  std::vector<double> cost(sets * sets);
  time_job(arguments, job, {&OverlapMatrix::sets}, cost);
  for (const Index b : {Index{0}, sets / 2, sets - 1}) {
    const long double expected = naive_cost(rows_of(all, offsets[1], offsets[2]),
                                            rows_of(all, offsets[b], offsets[b + 1]), "plain");
    require_close(cost[sets + b], expected, Precision::float64);
  }
}

}  // namespace gpudist::bench
