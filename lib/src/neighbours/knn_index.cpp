#include "metrics/preparation.hpp"
#include "neighbours/knn.hpp"
#include "runtime/driver.hpp"

namespace gpudist {

struct KnnIndex::State {
  std::optional<cuda::Context> gpu;
  io::MatrixSource layout;  ///< the training set, without its rows
  MetricOptions metric;
  std::vector<double> weights;
  std::shared_ptr<std::uint8_t> memory;
  RowBlock rows;
  metrics::Plan plan;  ///< that the memo refers to
  Keeper memo;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if constexpr (cuda::kBuilt) {
      const std::shared_ptr<void> active = gpu ? gpu->activate() : nullptr;
      memo = {};
      memory.reset();
    }
  }

  void take(DistanceRun& run, const RowSource& prepared) {
    const Index bytes = prepared.rows * prepared.row_bytes;
    if (bytes > run.back_end().memory_limit() / 3 * 2) {
      throw InputError("an index of ", size_text(bytes), " and its packed form do not fit in ",
                       size_text(run.back_end().memory_limit()),
                       "; raise `memory_limit`, or search without an index");
    }
    memory = hold(run.back_end(), prepared);
    rows = {memory.get(), prepared.rows, prepared.row_bytes};
    memo = {};
    plan = run.metric.plan;
  }

  /// For queries that float32 does not hold.
  void widen(DistanceRun& run) {
    const Index columns = plan.columns;
    take(run, converted(rows_in_memory(rows, run.back_end().gpu()), columns * kBytesOf<double>,
                        [columns](Index /*row*/, const std::uint8_t* in, std::uint8_t* out) {
                          std::copy_n(reinterpret_cast<const float*>(in), columns,
                                      reinterpret_cast<double*>(out));
                        }));
    layout.type = ScalarType::float64;
    layout.rows.row_bytes = layout.columns * kBytesOf<double>;
  }
};

KnnIndex::KnnIndex(Context& context, const Knn& job) : state_(std::make_shared<State>()) {
  // An index is made for many searches.
  constexpr double kExpectedQueries = 1e6;
  require_field(!job.query && (job.train || job.in), "train", "the input of an index");
  const Output nowhere;
  DistanceRun run("knn", context, DistanceRun::Fields(job), nowhere);
  if (metrics::needs_statistics(run.metric.plan)) {
    throw InputError(run.metric.text, " depends on the queries too, so it cannot have an index; ",
                     "scale the rows first, and use euclidean");
  }
  run.start(kExpectedQueries * static_cast<double>(run.metric.rows.train.rows), std::nullopt);
  State& state = *state_;
  if (run.back_end().gpu() != nullptr) state.gpu = *run.back_end().gpu();
  state.take(run, run.prepared(1));
  state.layout = run.input.sets.train;
  state.layout.rows = {0, state.layout.rows.row_bytes, [](Index, Index, std::uint8_t*) {}};
  state.weights = run.metric.weights;
  state.metric = {run.metric.text, {}, job.packed, run.metric.degrees};
  if (!state.weights.empty()) state.metric.weights = Array::of("weights", state.weights);
}

Neighbours KnnIndex::knn(Context& context, const Knn& job, const Output& output) const {
  require_field(job.query && !job.in && !job.train, "query",
                "the only input of a search in an index");
  require_field(!job.metric && !job.weights && !job.packed && !job.degrees, "metric",
                "left to the index");
  require_field(!output.shard, "shard", "left out of a search in an index");
  State& state = *state_;
  Context own = context;
  own.device = state.gpu ? Context::Device::cuda : Context::Device::cpu;
  if constexpr (cuda::kBuilt) {
    if (state.gpu)
      std::tie(own.gpu, own.ordinal) = std::pair(state.gpu, state.gpu->device().ordinal);
  }
  DistanceRun::Fields fields(job);
  fields.metric = state.metric;
  DistanceRun run("knn", own, fields, output, &state.layout);
  const metrics::Plan& plan = run.metric.plan;
  if (plan.columns != state.plan.columns) {
    throw InputError(run.input.sets.query.name, " holds ", name(run.input.sets.query.type),
                     ", but the index is of ", name(state.layout.type), "; give both one type");
  }
  if (plan.type != state.plan.type) {
    run.back_end().choose({}, 1);
    state.widen(run);
  }
  const HeldRows held{state.rows, state.plan, state.memo};
  return find_neighbours(run, job, &held);
}

}  // namespace gpudist
