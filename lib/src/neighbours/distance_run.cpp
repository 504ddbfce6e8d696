#include "neighbours/distance_run.hpp"

#include <algorithm>
#include <cmath>

#include "core/scalars.hpp"
#include "kernels/neighbours/distances.hpp"
#include "kernels/neighbours/resident.hpp"
#include "metrics/preparation.hpp"
#include "neighbours/cpu/distances.hpp"
#include "neighbours/ranking.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

/// A guess, made before any GPU is opened, so for a modest one.
double gpu_seconds(const metrics::Plan& plan, double pairs, bool is_scanned) {
  constexpr double kTermsPerSecond = 1e12;
  constexpr double kScannedTermsPerSecond = 5e13;
  constexpr double kCompileSeconds = 0.4;
  if (is_scanned || plan.ratio) {
    return pairs * static_cast<double>(plan.columns + 64) /
           (is_scanned ? kScannedTermsPerSecond : kTermsPerSecond);
  }
  double seconds = plan.plain ? 0 : kCompileSeconds;
  for (const metrics::Reduction& reduction : plan.reductions) {
    seconds += pairs * static_cast<double>(reduction.columns.count) / kTermsPerSecond;
  }
  return seconds;
}

/// One pair of rows makes a GPU load or compile all that the job needs.
void warm_up(BackEnd& back_end, const metrics::Plan& plan, std::optional<ScalarType> precision) {
  std::vector<Neighbour> memory(1 + plan.columns);  // a result, and a row of any values
  change_on(back_end, std::as_writable_bytes(std::span(memory)), [&](void* resident) {
    auto* found = static_cast<Neighbour*>(resident);
    const PreparedRows row{reinterpret_cast<const std::uint8_t*>(found + 1), 1, plan.row_bytes()};
    if (precision) return back_end.compute(PairwiseBlock{plan, row, row, {found, *precision, 1}});
    back_end.compute(KnnBlock{plan, row, row, 0, {found, 1, 1}});
  });
}

Run::Inputs sources_of(DistanceRun::Fields& fields) {
  Run::Inputs inputs{&fields.in, &fields.query, &fields.train, &fields.metric.weights};
  for (std::optional<Source>& source : fields.more_train) inputs.push_back(&source);
  return inputs;
}

}  // namespace

DistanceRun::DistanceRun(const char* subcommand, Context& context, Fields fields,
                         const Output& output, const io::MatrixSource* known)
    : Run(subcommand, context, output, sources_of(fields)), is_known_(known != nullptr) {
  offer_table_fields(fields.query, fields.in);
  offer_table_fields(fields.train, fields.in, "train.");
  require_field(!fields.precision || fields.precision == ScalarType::float32 ||
                    fields.precision == ScalarType::float64,
                "precision", "float32 or float64");
  require_field(fields.train || fields.more_train.empty(), "train", "set beside `more_train`");
  const PhaseTimer timer(timings().read);
  if (is_known_) {
    input.sets = {io::open_beside(*known, fields.query.value(), true, fields.transpose), *known};
  } else {
    std::vector<Source> more;
    for (std::optional<Source>& source : fields.more_train) {
      offer_table_fields(source, source, "train.");
      more.push_back(source.value());
    }
    input = io::open_distance_sets({fields.in, fields.query, fields.train, fields.transpose});
    io::append_training_sets(input, more, fields.transpose);
  }
  metric = DistanceMetric::of(fields.metric, input);
}

void DistanceRun::require_room(double lines, int columns) {
  const auto bytes = [&](int each) { return static_cast<Index>(std::min(lines * each, 0x1p62)); };
  // Each field has a digit and a separator at the least, and a distance has two more characters.
  if (const io::CsvWriter* csv = result().csv()) csv->require_room(bytes(2 * columns + 2));
  if (const io::Hdf5Result* hdf5 = result().hdf5()) hdf5->require_room(bytes(columns > 3 ? 12 : 4));
}

void DistanceRun::require_one_matrix(const std::string& field) const {
  if (input.is_one_matrix) return;
  throw InputError(field,
                   " needs one matrix as both sides, but there are two: ", input.sets.query.name,
                   " and ", input.sets.train.name, "; name one with `in`");
}

io::ResultWriter& DistanceRun::open_result(Range done, Index rows, double lines, int columns) {
  io::ResultWriter& writer = result();
  if (writes_text()) require_room(lines, columns);
  metric.record(writer);
  if (rows > 0) share_of_work_ = static_cast<double>(done.count) / static_cast<double>(rows);
  if (input.is_one_matrix) {
    mark_part(done, rows, metric.rows.format, metric.rows.query);
  } else {
    mark_part(done, rows, metric.rows.format, metric.rows.query, metric.rows.train);
  }
  return writer;
}

void DistanceRun::start(double pairs, std::optional<ScalarType> precision, bool condensed) {
  metrics::Plan& plan = metric.plan;
  const std::array sets{metric.rows.query, metric.rows.train};
  timed(timings().read, [&] {
    metrics::check_values(plan, sets[0], input.sets.query.name);
    if (!input.is_one_matrix) metrics::check_values(plan, sets[1], input.sets.train.name);
  });
  if (sets[0].rows > 0 && metrics::needs_statistics(plan)) {
    const PhaseTimer timer(timings().compute);
    metrics::add_statistics(plan, std::span(sets).first(condensed ? 1 : 2),
                            back_end().memory_limit());
  }
  const bool is_single = plan.type == ScalarType::float32 &&
                         (precision ? precision == ScalarType::float32 : plan.plain.has_value());
  const std::optional<Ranking> ranking = precision ? std::nullopt : Ranking::of(plan);
  const bool is_scanned = ranking && !ranking->is_absolute;
  // A tree takes about as long for a query as a scan takes for this many rows.
  const double tree_rows =
      ranking && ranking->format.metric == Metric::l2 && plan.columns <= kPartialSums
          ? std::ldexp(1000, static_cast<int>(plan.columns))
          : HUGE_VAL;
  const double work = std::min(pairs, tree_rows * static_cast<double>(sets[0].rows + sets[1].rows));
  const Estimate estimate{
      .cpu = work / cpu::estimated_rate(plan, is_single, is_scanned),
      .gpu = gpu_seconds(plan, work, is_scanned),
      .float64_operations = work * cpu::estimated_float64_operations(plan, !precision, is_single),
      .uploaded_bytes =
          static_cast<double>(sets[0].rows + sets[1].rows) * static_cast<double>(sets[0].row_bytes),
      .written_bytes = precision ? pairs * static_cast<double>(bytes_of(*precision)) : 0};
  back_end().choose(estimate, pairs * share_of_work_, [&] {
    // Whoever has rows on the GPU has used it before, and calls often.
    if (!is_known_ && (sets[0].gpu == nullptr || !back_end().must_use_gpu()))
      warm_up(back_end(), plan, precision);
  });
}

/// An undefined training row may be in no list of neighbours, so this watches the rows themselves.
RowSource DistanceRun::prepared(std::size_t side) {
  const metrics::Plan& plan = metric.plan;
  RowSource rows = side == 0 ? metrics::prepared(plan, metric.rows.query, input.sets.query.name)
                             : metrics::prepared(plan, metric.rows.train, input.sets.train.name);
  if constexpr (cuda::kBuilt) {
    const RowSource& stored = side == 0 ? metric.rows.query : metric.rows.train;
    const Index bytes = rows.rows * rows.row_bytes;
    if (rows.data == nullptr && stored.gpu != nullptr && stored.gpu == back_end().gpu() &&
        cuda::can_prepare(plan) && bytes > 0 && bytes <= back_end().memory_limit() / 4) {
      const auto memory = back_end().allocate(bytes);
      timed(timings().compute,
            [&] { cuda::prepare(*stored.gpu, plan, stored.data, rows.rows, memory.get()); });
      rows = rows_in_memory({memory.get(), rows.rows, rows.row_bytes}, stored.gpu);
      rows.read = [memory, read = rows.read](auto... part) { read(part...); };
    }
  }
  if (plan.type != ScalarType::float64 || rows.data != nullptr) return rows;
  return watched(rows, [&plan, &least = undefined_rows_.at(side)](Index first, RowBlock block) {
    for (Index row = first; row < std::min(first + block.rows, least.load()); ++row) {
      for (const metrics::Segment& segment : plan.segments) {
        if (!std::isnan(value_at(plan.type, block.row(row - first), segment.prepared.first)))
          continue;
        Index known = least;
        while (row < known && !least.compare_exchange_weak(known, row)) continue;
      }
    }
  });
}

void DistanceRun::note_undefined(Index query, Index train) {
  if (undefined_pair_.empty())
    undefined_pair_ = concat("query ", query, " and training row ", train);
}

Result DistanceRun::finish(const std::string& what) {
  const auto& [query, train] = undefined_rows_;
  const std::string place =
      query < INT64_MAX   ? concat(input.sets.query.name, ", row ", query.load())
      : train < INT64_MAX ? concat(input.sets.train.name, ", row ", train.load())
                          : undefined_pair_;
  if (!place.empty()) {
    log(LogLevel::warning, "some distances are undefined, first for ", place,
        "; they are NaN, and rank last");
  }
  return Run::finish(concat(what, " (", metric.describe(), ")"));
}

}  // namespace gpudist
