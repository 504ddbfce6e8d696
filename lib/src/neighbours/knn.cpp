#include "neighbours/knn.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/results/list_writer.hpp"
#include "kernels/neighbours/distances.hpp"
#include "neighbours/cpu/distances.hpp"
#include "neighbours/match.hpp"
#include "runtime/driver.hpp"

namespace gpudist {
namespace {

constexpr Index kDefaultK = 10;

using Lists = MatrixView<const Neighbour>;
using ListSink = std::function<void(Index first_query, Lists)>;

/// Drops each query from its own list if the job says so, and pads the list to `k` places.
template <class T>
void write_lists(DistanceRun& run, const Knn& job, Index first_query, Lists lists) {
  const Index k = job.k.value_or(kDefaultK);
  const Index rows_at_once = divide_up(32 * kKiB, k);
  for (Index first = 0; first < lists.rows; first += rows_at_once) {
    const Shape shape{std::min(rows_at_once, lists.rows - first), k};
    std::vector<Index> indices;
    std::vector<T> distances;
    for (Index i = first; i < first + shape[0]; ++i) {
      const Neighbour* list = lists.row(i);
      for (Index rank = 0, place = 0; rank < k; ++rank, ++place) {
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

/// Finds lists for passes of queries, whose lists are `width` long.
class Search {
 public:
  /// The driver gets one of so many `parts` of the memory.
  Search(DistanceRun& run, const HeldRows* held, Range queries, Index width, int parts)
      : run_(run),
        held_(held),
        query_(run.prepared(0)),
        // Each block costs a query about k exact distances, and on a GPU several launches.
        driver_(run.back_end(),
                {.query = query_,
                 .train = run.prepared(1),
                 .queries = queries,
                 .result_bytes = width * kBytesOf<Neighbour>,
                 .parts = parts,
                 .block_rows = run.back_end().gpu() != nullptr ? 8 * kGiB / query_.row_bytes
                                                               : 256 * width}) {}

  void for_each_pass(const RowWatcher& use) { driver_.for_each_pass(use); }

  /// For some queries that are no pass.
  template <class Use>
  void with_rows_of(std::span<const Index> queries, Use use) {
    BlockReader reader(run_.back_end(), chosen_rows(query_, queries), std::ssize(queries));
    use(reader.load({0, std::ssize(queries)}));
  }

  /// Only rows that come before `bound` enter the lists, whose other places keep it.
  std::vector<Neighbour> lists(RowBlock queries, Index width, const Neighbour& bound) {
    std::vector<Neighbour> nearest(queries.rows * width, bound);
    change_on(run_.back_end(), std::as_writable_bytes(std::span(nearest)), [&](void* resident) {
      fill(queries, {static_cast<Neighbour*>(resident), queries.rows, width});
    });
    return nearest;
  }

  /// Searches all passes, into device memory.
  void store_on_gpu(Index width, bool excludes_self, cuda::ListColumns out) {
    for_each_pass([&](Index first_query, RowBlock queries) {
      if constexpr (cuda::kBuilt) {
        const cuda::Context& gpu = *run_.back_end().gpu();
        Neighbour* lists = cuda::empty_lists(gpu, queries.rows * width);
        fill(queries, {lists, queries.rows, width});
        if (excludes_self) out.first_self = first_query;
        if (const auto undefined = cuda::store_lists(gpu, {lists, queries.rows, width}, out)) {
          Index row = 0;
          copy(run_.back_end(), &row, out.index + *undefined, sizeof(row), run_.timings().download);
          run_.note_undefined(first_query + *undefined / out.k, row);
        }
      }
      out.index += queries.rows * out.k;
      out.distance =
          static_cast<std::byte*>(out.distance) + queries.rows * out.k * bytes_of(out.type);
    });
  }

 private:
  void fill(RowBlock queries, MatrixView<Neighbour> resident) {
    const auto merge = [&](Index first_row, RowBlock block) {
      run_.back_end().compute(KnnBlock{held_ != nullptr ? held_->plan : run_.metric.plan, queries,
                                       block, first_row, resident,
                                       held_ != nullptr ? &held_->memo : nullptr});
    };
    held_ != nullptr ? merge(0, held_->rows) : driver_.for_each_block(0, merge);
  }

  DistanceRun& run_;
  const HeldRows* held_;
  RowSource query_;
  Driver driver_;
};

/// Searches for short lists first, and again for longer ones where those are full.
class RadiusSearch {
 public:
  using Sink = std::function<void(Index query, std::span<const Neighbour>)>;

  /// No list need be longer than `most`.
  RadiusSearch(DistanceRun& run, const HeldRows* held, Range queries, double radius, Index most)
      : search_(run, held, queries, std::min(kFirstWidth, most), 2),
        memory_limit_(run.back_end().memory_limit()),
        radius_(radius),
        most_(most) {}

  /// Hands over the lists of all queries, in order.
  void run(const Sink& sink) {
    search_.for_each_pass([&](Index first, RowBlock rows) {
      std::vector<Index> queries(rows.rows);
      std::iota(queries.begin(), queries.end(), first);
      find(queries, rows, std::min(kFirstWidth, most_), memory_limit_ / 8, sink);
    });
  }

  /// The median length of the lists of a few queries.
  Index typical_length(Range queries) {
    constexpr Index kSample = 15;
    std::vector<Index> sample;
    std::vector<Index> lengths;
    for (Index i = 0; i < kSample; ++i)
      sample.push_back(queries.first + (2 * i + 1) * queries.count / (2 * kSample));
    search_.with_rows_of(sample, [&](RowBlock rows) {
      find(sample, rows, std::min(kFirstWidth, most_), memory_limit_ / 8,
           [&](Index /*query*/, auto list) { lengths.push_back(std::ssize(list)); });
    });
    std::ranges::sort(lengths);
    return lengths[kSample / 2];
  }

 private:
  static constexpr Index kFirstWidth = 32;
  static constexpr Index kGrowth = 8;

  /// `budget` is the memory for the next longer lists; those after them get half as much.
  void find(std::span<const Index> queries, RowBlock rows, Index width, Index budget,
            const Sink& sink) {
    const std::vector<Neighbour> lists =
        search_.lists(rows, width, {std::nextafter(radius_, HUGE_VAL), 0});
    const auto list_at = [&](std::size_t i) {
      const std::span all = std::span(lists).subspan(i * width, width);
      return std::span(all.begin(),
                       std::ranges::upper_bound(all, radius_, {}, &Neighbour::distance));
    };
    std::vector<Index> full;
    for (std::size_t i = 0; i < queries.size() && width < most_; ++i) {
      if (std::ssize(list_at(i)) == width) full.push_back(queries[i]);
    }
    std::size_t next = 0;
    const auto hand_over_before = [&](Index query) {
      for (; next < queries.size() && queries[next] < query; ++next)
        sink(queries[next], list_at(next));
    };
    const Index wider = std::min({kGrowth * width, most_, memory_limit_ / 8 / kBytesOf<Neighbour>});
    if (!full.empty() && wider <= width) {
      throw InputError("query ", full[0], " has at least ", width,
                       " rows within the radius, which is ", "too many for a memory limit of ",
                       size_text(memory_limit_),
                       "; lower `radius`, set `k`, or raise `memory_limit`");
    }
    const Index step =
        std::max<Index>(std::min(budget, kGiB) / (wider * kBytesOf<Neighbour> + rows.columns), 1);
    for (Index first = 0; first < std::ssize(full); first += step) {
      const std::span some =
          std::span(full).subspan(first, std::min(step, std::ssize(full) - first));
      search_.with_rows_of(some, [&](RowBlock chosen) {
        find(some, chosen, wider, budget / 2, [&](Index query, std::span<const Neighbour> list) {
          hand_over_before(query);
          sink(queries[next++], list);
        });
      });
    }
    hand_over_before(INT64_MAX);
  }

  Search search_;
  Index memory_limit_;
  double radius_;
  Index most_;
};

/// Returns how many rows it listed.
Index search_radius(DistanceRun& run, const Knn& job, const HeldRows* held, Range queries,
                    Index most, io::ListWriter& lists) {
  // Half of the queries have at least a typical list, so this spares the disk a hopeless job. A
  // part of such a list may show it, far sooner than all.
  const auto count = static_cast<double>(queries.count);
  const bool is_large = queries.count > kKiB && count * static_cast<double>(most) > 1e8;
  for (Index part = 16 * kKiB; run.destination() && is_large; part *= 32) {
    const Index length = RadiusSearch(run, held, queries, job.radius.value(), std::min(part, most))
                             .typical_length(queries);
    run.require_room(count / 2 * static_cast<double>(length), 4);
    if (length < part) break;
  }
  RadiusSearch search(run, held, queries, job.radius.value(), most);
  Index total = 0;
  search.run([&](Index query, std::span<const Neighbour> list) {
    Index taken = 0;
    for (const auto [distance, index] : list) {
      if ((job.exclude_self && index == query) || taken == job.k) continue;
      lists.add(index, distance);
      ++taken;
    }
    lists.end_list();
    total += taken;
  });
  return total;
}

}  // namespace

Neighbours find_neighbours(DistanceRun& run, const Knn& job, const HeldRows* held) {
  const Index k = job.k.value_or(job.radius ? INT32_MAX : kDefaultK);
  require_field(k >= 1 && k <= INT32_MAX, "k", "from 1 to 2^31 - 1");
  require_field(std::abs(job.radius.value_or(0)) < 1e308, "radius", "a finite number");
  if (job.exclude_self) run.require_one_matrix("`exclude_self`");
  const ScalarType type = job.precision.value_or(ScalarType::float64);
  const auto& [query, train, format] = run.metric.rows;
  const Index rows = held != nullptr ? held->rows.rows : train.rows;
  const Range share = run.shard().of(query.rows);
  const Index wanted = k + (job.exclude_self ? 1 : 0);
  const Index width = std::clamp<Index>(rows, 1, wanted);
  const double pairs = static_cast<double>(query.rows) * static_cast<double>(rows);
  const std::string subject = concat(" of ", counted(rows, "training row"), " for ", share.count,
                                     share.count == 1 ? " query" : " queries");

  io::ResultWriter& result = run.open_result(
      share, query.rows, job.radius ? 0 : static_cast<double>(share.count) * static_cast<double>(k),
      4);
  if (job.k || !job.radius) result.attribute("k", k);
  result.attribute("exclude_self", job.exclude_self);
  if (job.radius) {
    result.attribute("radius", *job.radius);
    run.start(pairs, std::nullopt);
    io::ListWriter lists(result, share, type);
    const Index total = search_radius(run, job, held, share, width, lists);
    return {run.finish(concat(counted(total, "neighbour"), " within ", *job.radius, subject))};
  }

  result.create("index", ScalarType::int64, {share.count, k});
  result.create("distance", type, {share.count, k});
  run.start(pairs, std::nullopt);
  const ListSink sink =
      std::bind_front(type == ScalarType::float32 ? write_lists<float> : write_lists<double>,
                      std::ref(run), std::cref(job));
  if (run.metric.is_bits() && wanted <= 2 && format.columns <= kMaxDescriptorBytes &&
      held == nullptr) {
    search_two(run, share, sink);
  } else if (run.stays_on_gpu()) {
    Search(run, held, share, width, 1)
        .store_on_gpu(width, job.exclude_self,
                      {.k = k,
                       .index = run.place<Index>("index"),
                       .distance = run.place("distance"),
                       .type = type});
  } else {
    Search search(run, held, share, width, 1);
    search.for_each_pass([&](Index first_query, RowBlock queries) {
      sink(first_query, {search.lists(queries, width, {}).data(), queries.rows, width});
    });
  }
  return {run.finish(concat("the ", k, " nearest", subject))};
}

Neighbours solve(Context& context, const Knn& job, const Output& output) {
  DistanceRun run("knn", context, DistanceRun::Fields(job), output);
  return find_neighbours(run, job);
}

}  // namespace gpudist
