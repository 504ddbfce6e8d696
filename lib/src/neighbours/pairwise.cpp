#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "gpudist/gpudist.hpp"
#include "kernels/neighbours/distances.hpp"
#include "kernels/runtime/memory.hpp"
#include "metrics/preparation.hpp"
#include "neighbours/cpu/distances.hpp"
#include "neighbours/distance_run.hpp"
#include "neighbours/extremes.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

/// The pairs (i, j), i < j, of `rows` rows whose i is below `row`.
Index pairs_before(Index row, Index rows) { return row * (2 * rows - row - 1) / 2; }

template <class T>
void write_rows(DistanceRun& run, Index first_query, MatrixView<T> rows, bool condensed) {
  for (Index query = first_query; query < first_query + rows.rows; ++query) {
    const Index first = condensed ? query + 1 : 0;
    const std::span values(rows.row(query - first_query) + first, rows.columns - first);
    const auto is_nan = [](T value) { return std::isnan(value); };
    if (std::ranges::count_if(values, is_nan) > 0) {  // counting vectorises
      run.note_undefined(query, first + (std::ranges::find_if(values, is_nan) - values.begin()));
    }
    if (condensed)
      run.result().write({pairs_before(query, rows.columns), {Array::of("distance", values)}});
  }
  if (condensed) return;
  run.result().write(
      {first_query,
       {Array::of("distance", std::span(rows.data, rows.size()), {rows.rows, rows.columns})}});
}

/// For a result that stays on the GPU. Only a pass that needs it visits the host.
template <class T>
void compute_in_place(DistanceRun& run, Range queries, const Extremes& extremes) {
  if constexpr (cuda::kBuilt) {
    BackEnd& back_end = run.back_end();
    const Index width = extremes.rows(1).rows;
    Driver driver(back_end, {extremes.rows(0), extremes.rows(1), queries});
    const MatrixView<T> all{run.place<T>("distance"), queries.count, width};
    driver.for_each_pass([&](Index first_query, RowBlock rows) {
      const MatrixView<T> pass = all.slice(first_query - queries.first, rows.rows);
      driver.for_each_block(0, [&](Index first_row, RowBlock block) {
        back_end.compute(PairwiseBlock{
            run.metric.plan, rows, block, {pass.data + first_row, scalar_type_of<T>(), width}});
      });
      for_each_piece(
          {0, extremes.are_found() ? rows.rows : 0}, divide_up(kMiB, width + 1), 1,
          [&](Range piece) {
            std::vector<T> values(piece.count * width);
            const Index bytes = std::ssize(values) * kBytesOf<T>;
            copy(back_end, values.data(), pass.row(piece.first), bytes, run.timings().download);
            extremes.repair<T>(first_query + piece.first, {values.data(), piece.count, width},
                               false, back_end.threads());
            copy(back_end, pass.row(piece.first), values.data(), bytes, run.timings().upload);
          });
    });
    const std::uint64_t infinity = sizeof(T) == 4 ? 0x7F800000 : 0x7FF0000000000000;
    const Index undefined =
        cuda::first_above(*back_end.gpu(), infinity, all.data, sizeof(T), all.size());
    if (undefined < all.size())
      run.note_undefined(queries.first + undefined / width, undefined % width);
  }
}

/// With `overlaps`, one pass is fetched and written while the next is computed.
template <class T>
void compute(DistanceRun& run, Range queries, bool condensed, bool overlaps) {
  BackEnd& back_end = run.back_end();
  const metrics::Plan& plan = run.metric.plan;
  const Extremes extremes(plan, sizeof(T) == 4 && plan.suits_float32, run.prepared(0),
                          run.prepared(1));
  if (run.stays_on_gpu() && !condensed) return compute_in_place<T>(run, queries, extremes);
  const Index width = extremes.rows(1).rows;
  const Index row_bytes = width * kBytesOf<T>;
  // A pass also computes the lower half of its own square, so thin ones waste less, and keep the
  // shards of the last rows from doing twice their share.
  Driver driver(back_end, {.query = extremes.rows(0),
                           .train = extremes.rows(1),
                           .queries = queries,
                           .result_bytes = 2 * row_bytes,
                           .longest_pass = condensed ? std::max(width / 32, kKiB) : INT64_MAX});
  const Download download = downloader(back_end, driver.pass_queries(), row_bytes);
  double downloading = 0;
  const auto finish = [&](Index first_query, RowBlock pass) {
    download(pass, downloading, [&](Index first, RowBlock piece) {
      const MatrixView<T> rows{reinterpret_cast<T*>(const_cast<std::uint8_t*>(piece.data)),
                               piece.rows, width};
      extremes.repair(first_query + first, rows, condensed, back_end.threads());
      write_rows(run, first_query + first, rows, condensed);
    });
  };
  std::array<std::shared_ptr<std::uint8_t>, 2> passes;
  std::future<void> finishing;
  driver.for_each_pass([&](Index first_query, RowBlock rows) {
    if (!passes[0]) passes[0] = back_end.allocate(driver.pass_queries() * row_bytes);
    const Index start = condensed ? first_query : 0;
    driver.for_each_block(start, [&](Index first_row, RowBlock block) {
      const Index skipped = std::max<Index>(0, start - first_row);
      back_end.compute(PairwiseBlock{
          plan,
          rows,
          block.slice(skipped, block.rows - skipped),
          {passes[0].get() + (first_row + skipped) * sizeof(T), scalar_type_of<T>(), width}});
    });
    const RowBlock pass{passes[0].get(), rows.rows, row_bytes};
    if (!overlaps || rows.rows == queries.count) return finish(first_query, pass);
    if (finishing.valid()) finishing.get();
    finishing = std::async(std::launch::async, finish, first_query, pass);
    std::swap(passes[0], passes[1]);
  });
  if (finishing.valid()) finishing.get();
  run.timings().download += downloading;
}

}  // namespace

Distances solve(Context& context, const Pairwise& job, const Output& output) {
  DistanceRun run("pairwise", context, DistanceRun::Fields(job), output);
  const bool condensed = job.condensed;
  if (condensed) run.require_one_matrix("`condensed`");
  const auto is_wide = [](const io::MatrixSource& set) {
    return set.type == ScalarType::float64 || set.is_text;
  };
  const ScalarType type = job.precision.value_or(
      is_wide(run.input.sets.query) || is_wide(run.input.sets.train) ? ScalarType::float64
                                                                     : ScalarType::float32);
  const Index queries = run.metric.rows.query.rows;
  const Index rows = run.metric.rows.train.rows;
  const double pairs = static_cast<double>(queries) *
                       (condensed ? static_cast<double>(rows - 1) / 2 : static_cast<double>(rows));
  if (pairs > 0x1p59)
    throw SystemError("no disk holds ", queries, " x ", rows, " distances; try `knn()`");

  // A row of the dataset is a query's distances or, if condensed, one distance.
  const auto rows_before = [&](Index query) {
    return condensed ? pairs_before(query, rows) : query;
  };
  const Range share =
      run.shard().of(queries, [&](Index query) { return static_cast<double>(rows_before(query)); });
  const Range done{rows_before(share.first), rows_before(share.end()) - rows_before(share.first)};
  io::ResultWriter& result = run.open_result(
      done, rows_before(queries), static_cast<double>(done.count * (condensed ? 1 : rows)), 3);
  result.attribute("precision", std::string(name(type)));
  result.attribute("condensed", condensed);
  if (condensed && metrics::needs_statistics(run.metric.plan))
    result.attribute("statistics", "pdist");
  result.attribute("shard_train_rows", rows);
  result.create("distance", type, condensed ? Shape{done.count} : Shape{done.count, rows});

  run.start(pairs, type, condensed);
  // A sink and a terminal hear from the calling thread only.
  (type == ScalarType::float32
       ? compute<float>
       : compute<double>)(run, share, condensed, !output.sink && !run.writes_text());
  const std::string some = share.count == queries ? "" : concat(share.count, " of ");
  return {run.finish(condensed ? concat("all pairs of ", some, counted(rows, "row"))
                               : concat(share.count, " x ", rows, " distances"))};
}

}  // namespace gpudist
