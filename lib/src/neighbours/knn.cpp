#include <algorithm>
#include <cmath>

#include "gpudist/gpudist.hpp"
#include "kernels/neighbours/distances.hpp"
#include "neighbours/cpu/distances.hpp"
#include "neighbours/distance_run.hpp"
#include "neighbours/match.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

using Lists = MatrixView<const Neighbour>;
using ListSink = std::function<void(Index first_query, Lists)>;

/// Drops each query from its own list if the job says so, and pads the list to `k` places.
template <class T>
void write_lists(DistanceRun& run, const Knn& job, Index first_query, Lists lists) {
  const Index rows_at_once = divide_up(32 * kKiB, job.k);
  for (Index first = 0; first < lists.rows; first += rows_at_once) {
    const Shape shape{std::min(rows_at_once, lists.rows - first), job.k};
    std::vector<Index> indices;
    std::vector<T> distances;
    for (Index i = first; i < first + shape[0]; ++i) {
      const Neighbour* list = lists.row(i);
      for (Index rank = 0, place = 0; rank < job.k; ++rank, ++place) {
        if (job.exclude_self && place < lists.columns && list[place].index == first_query + i)
          ++place;
        const auto [distance, index] = place < lists.columns ? list[place] : Neighbour{};
        if (std::isnan(distance)) run.note_undefined(first_query + i, index);
        indices.push_back(index);
        distances.push_back(static_cast<T>(distance));
      }
    }
    run.result().write(
        {first_query + first,
         {Array::of("index", indices, shape), Array::of("distance", distances, shape)}});
  }
}

/// match2nn's kernels find two neighbours in packed rows, far sooner than the general engine.
void search_two(DistanceRun& run, Range queries, const ListSink& sink) {
  const auto& [query, train, format] = run.metric.rows;
  match<TwoNearest>(run.back_end(), {format, query, train, {}, queries}, [&](const auto& pass) {
    std::vector<Neighbour> lists;
    for (const auto& [index, distance] : pass.nearest) {
      for (const int rank : {0, 1}) {
        lists.push_back(index[rank] < 0
                            ? Neighbour{}
                            : Neighbour{static_cast<double>(distance[rank]), index[rank]});
      }
    }
    sink(pass.first_query, {lists.data(), std::ssize(pass.nearest), 2});
  });
}

void search(DistanceRun& run, Range queries, Index width, const ListSink& sink) {
  BackEnd& back_end = run.back_end();
  metrics::Plan plan = run.metric.plan;
  Driver::Job job{run.prepared(0), run.prepared(1), queries, width * kBytesOf<Neighbour>};
  if (back_end.gpu() != nullptr && run.metric.is_bits()) {
    std::tie(job.query, job.train) = std::tie(run.metric.rows.query, run.metric.rows.train);
    plan.type = ScalarType::uint8;
    plan.columns = job.query.row_bytes;
  }
  Driver driver(back_end, job);
  std::vector<Neighbour> nearest;
  driver.for_each_pass([&](Index first_query, RowBlock rows) {
    nearest.assign(rows.rows * width, {});
    change_on(back_end, std::as_writable_bytes(std::span(nearest)), [&](void* lists) {
      driver.for_each_block(0, [&](Index first_row, RowBlock block) {
        back_end.compute(KnnBlock{
            plan, rows, block, first_row, {static_cast<Neighbour*>(lists), rows.rows, width}});
      });
    });
    sink(first_query, {nearest.data(), rows.rows, width});
  });
}

}  // namespace

Neighbours solve(Context& context, Knn job, const Output& output) {
  require_field(job.k >= 1 && job.k <= INT32_MAX, "k", "from 1 to 2^31 - 1");
  DistanceRun run("knn", context, job, output);
  if (job.exclude_self) run.require_one_matrix("`exclude_self`");
  const ScalarType type = job.precision.value_or(ScalarType::float64);
  const auto& [query, train, format] = run.metric.rows;
  const Range share = run.shard().of(query.rows);

  io::ResultWriter& result = run.open_result(
      share, query.rows, static_cast<double>(share.count) * static_cast<double>(job.k), 4);
  result.attribute("k", job.k);
  result.attribute("exclude_self", job.exclude_self);
  result.create("index", ScalarType::int64, {share.count, job.k});
  result.create("distance", type, {share.count, job.k});

  run.start(static_cast<double>(query.rows) * static_cast<double>(train.rows), std::nullopt);
  const ListSink sink =
      std::bind_front(type == ScalarType::float32 ? write_lists<float> : write_lists<double>,
                      std::ref(run), std::cref(job));
  const Index width = job.k + (job.exclude_self ? 1 : 0);
  if (run.metric.is_bits() && width <= 2 && format.columns <= kMaxDescriptorBytes) {
    search_two(run, share, sink);
  } else {
    search(run, share, std::min(width, train.rows), sink);
  }
  return {run.finish(concat("the ", job.k, " nearest of ", counted(train.rows, "training row"),
                            " for ", share.count, share.count == 1 ? " query" : " queries"))};
}

}  // namespace gpudist
