#include "neighbours/cpu/distances.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>

#include "data.hpp"
#include "kernels/neighbours/distances.hpp"
#include "metrics/expression.hpp"
#include "metrics/preparation.hpp"
#include "runtime/driver.hpp"
#include "jobs.hpp"
#include "support/device_copy.hpp"

namespace gpudist::bench {
namespace {

/// Uniform random float32 rows, prepared for a plan.
class Rows {
 public:
  Rows(const metrics::Plan& plan, Index count, unsigned seed)
      : plan_(plan),
        count_(count),
        values_(count * plan.stored_columns),
        bytes_(count * plan.row_bytes()) {
    fill_random(std::span(values_), seed,
                [](auto& random) { return std::uniform_real_distribution<float>()(random); });
    prepare(usable_cpus());
  }

  void prepare(int threads) {
    const RowSource stored = rows_in_memory(
        {reinterpret_cast<const std::uint8_t*>(values_.data()), count_, 4 * plan_.stored_columns});
    metrics::prepared(plan_, stored, "rows", threads).read(0, count_, bytes_.data());
  }

  PreparedRows view() const { return {bytes_.data(), count_, plan_.row_bytes()}; }
  const std::vector<std::uint8_t>& bytes() const { return bytes_; }

 private:
  const metrics::Plan& plan_;
  Index count_;
  std::vector<float> values_;
  std::vector<std::uint8_t> bytes_;
};

struct Inputs {
  metrics::Plan plan;
  Rows query, train;

  explicit Inputs(const Arguments& arguments)
      : plan(plan_for(arguments)),
        query(plan, arguments.number("queries"), 1),
        train(plan, arguments.number("rows"), 2) {}

  static metrics::Plan plan_for(const Arguments& arguments) {
    const Index columns = arguments.number("columns");
    std::vector<double> weights(arguments.values.contains("weighted") ? columns : 0);
    for (Index i = 0; i < std::ssize(weights); ++i) weights[i] = static_cast<double>(1 + i % 3);
    return metrics::compile(arguments.text("metric"), {ScalarType::float32, columns, weights});
  }

  double direct(Index i, Index j) const {
    return direct_distance(plan, query.view().row(i), train.view().row(j));
  }

  /// Preparing the rows counts, as it does in the peers.
  template <class Problem>
  Timings solve_on_cpu(const Problem& problem, const cpu::Options& options) {
    const Stopwatch stopwatch;
    query.prepare(options.threads);
    train.prepare(options.threads);
    Timings timings = cpu::solve(problem, options);
    timings.compute = stopwatch.seconds();
    return timings;
  }

  /// Times the problem that `problem_for(query, train, result)` poses, and calls `check(at)`, where
  /// `at(i)` is one of the `size` results. Each run finds `start` at the head of the results. The
  /// GPU's rows are prepared and uploaded already.
  template <class T, class ProblemFor, class Check>
  void time(const Arguments& arguments, Index size, const std::vector<T>& start,
            ProblemFor problem_for, Check check) {
    if (!arguments.on_gpu()) {
      std::vector<T> found(size);
      report_median([&] {
        std::ranges::copy(start, found.begin());
        return solve_on_cpu(problem_for(query.view(), train.view(), found.data()),
                            arguments.cpu_options());
      });
      return check([&](Index i) { return found[i]; });
    }
#if GPUDIST_HAS_CUDA
    cuda::Context context;
    const test::DeviceCopy query_bytes(query.bytes());
    const test::DeviceCopy train_bytes(train.bytes());
    const test::DeviceCopy<T> found(size);
    const auto problem = problem_for(
        PreparedRows{query_bytes.data(), query.view().rows, plan.row_bytes()},
        PreparedRows{train_bytes.data(), train.view().rows, plan.row_bytes()}, found.data());
    report_median([&] {
      cudaMemcpy(found.data(), start.data(), start.size() * sizeof(T), cudaMemcpyHostToDevice);
      return cuda::solve(context, problem, arguments.gpu_options());
    });
    check([&](Index i) { return found.at(i); });
#endif
  }
};

void require_close(double got, double expected, double error) {
  if (!(std::abs(got - expected) <= error * std::max(1.0, std::abs(expected)))) {
    throw std::runtime_error("a distance is wrong");
  }
}

template <class T>
void time_matrix(const Arguments& arguments, ScalarType type, double error) {
  Inputs inputs(arguments);
  const Index queries = inputs.query.view().rows;
  const Index rows = inputs.train.view().rows;
  const auto pose = [&](PreparedRows query, PreparedRows train, T* out) {
    return PairwiseBlock{inputs.plan, query, train, {out, type, rows}};
  };
  inputs.time(arguments, queries * rows, std::vector<T>(), pose, [&](auto found) {
    for (Index i = 0; i < queries; ++i) {
      const Index j = (rows - 1) * (i + 1) / queries;
      require_close(found(i * rows + j), inputs.direct(i, j), error);
    }
  });
}

}  // namespace

void time_pairwise(const Arguments& arguments) {
  if (arguments.text("precision") == "float32") {
    time_matrix<float>(arguments, ScalarType::float32, 1e-5);
  } else {
    time_matrix<double>(arguments, ScalarType::float64, 1e-12);
  }
}

void time_knn(const Arguments& arguments) {
  Inputs inputs(arguments);
  const Index queries = inputs.query.view().rows;
  const Index k = arguments.number("k");
  const auto pose = [&](PreparedRows query, PreparedRows train, Neighbour* lists) {
    return KnnBlock{inputs.plan, query, train, 0, {lists, queries, k}};
  };
  inputs.time(arguments, queries * k, std::vector<Neighbour>(queries * k), pose, [&](auto found) {
    for (const Index i : {Index{0}, queries - 1}) {
      std::vector<double> all(inputs.train.view().rows);
      for (Index j = 0; j < std::ssize(all); ++j) all[j] = inputs.direct(i, j);
      std::ranges::partial_sort(all, all.begin() + k);
      for (Index rank = 0; rank < k; ++rank) {
        require_close(inputs.direct(i, found(i * k + rank).index), all[rank], 1e-12);
      }
    }
  });
}

}  // namespace gpudist::bench
