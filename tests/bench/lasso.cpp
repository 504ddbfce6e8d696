#include "gpudist/cpu/lasso.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "core/floats.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "jobs.hpp"
#include "support/device_copy.hpp"

namespace gpudist::bench {
namespace {

/// The weights repeat after a prime number of them, since drawing all would take seconds.
constexpr Index kPeriod = 65'521;

GroupLasso problem_of(const Arguments& arguments) {
  GroupLasso problem{.rows = arguments.number("rows"),
                     .columns = arguments.number("columns"),
                     .groups = {arguments.number("block_rows"), arguments.number("block_columns")},
                     .prox = true};
  for (const ScalarType type : {ScalarType::float16, ScalarType::bfloat16, ScalarType::float64}) {
    if (arguments.text("type") == name(type)) problem.type = type;
  }
  return problem;
}

/// One period as stored. Also fills `period` with its values.
std::vector<std::uint8_t> random_period(ScalarType type, std::vector<double>& period) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  return visit_float(type, [&]<class T>(T /*zero*/) {
    std::vector<T> values(kPeriod);
    for (T& value : values) {
      value = rounded_to<T>(normal(random));
      period.push_back(static_cast<double>(value));
    }
    const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
    return std::vector(first, first + kPeriod * kBytesOf<T>);
  });
}

/// Fills `weights` with `period` over and over, by a function like memcpy.
template <class Copy>
void repeat(std::span<const std::uint8_t> period, std::span<std::uint8_t> weights, Copy copy) {
  copy(weights.data(), period.data(), std::min(period.size(), weights.size()));
  for (std::size_t done = period.size(); done < weights.size(); done *= 2) {
    copy(&weights[done], weights.data(), std::min(done, weights.size() - done));
  }
}

void check_first_norm(const GroupLasso& problem, const std::vector<double>& period, double norm) {
  long double sum = 0;
  for (Index row = 0; row < problem.groups.block_rows; ++row) {
    for (Index column = 0; column < problem.groups.block_columns; ++column) {
      const double weight = period[(row * problem.columns + column) % kPeriod];
      sum += weight * weight;
    }
  }
  if (!(std::abs(norm / std::sqrt(sum) - 1) < 1e-12)) throw std::runtime_error("wrong norm");
}

}  // namespace

void time_lasso(const Arguments& arguments) {
  const GroupLasso problem = problem_of(arguments);
  const std::string& output = arguments.text("output");
  std::vector<double> period;
  const std::vector<std::uint8_t> stored = random_period(problem.type, period);
  const Index weight_bytes = problem.rows * problem.columns * bytes_of(problem.type);
  const ScalarType matrix_type = output == "prox" ? problem.type : derived_type(problem.type);
  const Index matrix_bytes =
      output == "norms" ? 1 : problem.rows * problem.columns * bytes_of(matrix_type);
  const auto result_in = [&](double* group_norms, void* matrix) {
    return LassoResult{.norms = group_norms,
                       .broadcast = output == "broadcast" ? matrix : nullptr,
                       .gradient = output == "gradient" ? matrix : nullptr,
                       .weights = output == "prox" ? matrix : nullptr};
  };

  if (!arguments.on_gpu()) {
    std::vector<std::uint8_t> weights(weight_bytes);
    std::vector<double> norms(group_count(problem));
    std::vector<std::uint8_t> matrix(matrix_bytes);
    repeat(stored, weights, std::memcpy);
    const LassoResult result = result_in(norms.data(), matrix.data());
    report_median([&] {
      return cpu::solve(problem, LassoInput{weights.data()}, result, arguments.cpu_options());
    });
    return check_first_norm(problem, period, norms[0]);
  }
#if GPUDIST_HAS_CUDA
  cuda::Context context;
  const test::DeviceCopy<std::uint8_t> weights(weight_bytes);
  const test::DeviceCopy<double> norms(group_count(problem));
  const test::DeviceCopy<std::uint8_t> matrix(matrix_bytes);
  repeat(stored, weights.span(), [](void* to, const void* from, std::size_t bytes) {
    cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
  });
  const LassoResult result = result_in(norms.data(), matrix.data());
  report_median([&] { return cuda::solve(context, problem, LassoInput{weights.data()}, result); });
  check_first_norm(problem, period, norms.at(0));
#endif
}

}  // namespace gpudist::bench
