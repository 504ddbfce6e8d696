#include <algorithm>
#include <cmath>
#include <memory>

#include "neighbours/distance_run.hpp"
#include "gpudist/cpu/hamming.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "neighbours/match.hpp"
#include "merge.hpp"
#include "option_values.hpp"
#include "subcommands.hpp"

namespace gpudist::app {
namespace {

struct Options {
  DistanceOptions distances;
  Index k = 10;
  bool exclude_self = false;
};

using Lists = MatrixView<const Neighbour>;

std::vector<std::string> header() { return {"query", "rank", "train", "distance"}; }

/// Pads each list to `k` places.
template <class T>
void write_pass(Index first_query, Lists lists, Index k, DistanceRun& run) {
  const Index rows_at_once = divide_up(32 * kKiB, k);
  io::CsvWriter* csv = run.job().csv();
  std::vector<Index> indices;
  std::vector<T> distances;
  for (Index first = 0; first < lists.rows; first += rows_at_once) {
    indices.clear();
    distances.clear();
    for (Index i = first; i < std::min(first + rows_at_once, lists.rows); ++i) {
      for (Index rank = 0; rank < k; ++rank) {
        const auto [distance, index] = rank < lists.columns ? lists.row(i)[rank] : Neighbour{};
        if (std::isnan(distance)) run.note_undefined(first_query + i, index);
        if (csv != nullptr) {
          csv->row(first_query + i, rank, index, static_cast<T>(distance));
        } else {
          indices.push_back(index);
          distances.push_back(static_cast<T>(distance));
        }
      }
    }
    if (io::Hdf5Result* result = run.job().hdf5()) {
      result->write<Index>("index", run.own_row(first_query + first), indices);
      result->write<T>("distance", run.own_row(first_query + first), distances);
    }
  }
}

/// match2nn's kernels find two neighbours in packed rows, far sooner than the general engine.
bool suits_hamming_kernel(const Options& options, const DistanceRun& run) {
  return run.is_bits() && options.k + (options.exclude_self ? 1 : 0) <= 2 &&
         run.rows().format.columns <= kMaxDescriptorBytes;
}

void search_bits(const Options& options, DistanceRun& run, Range queries,
                 const PassSink<Neighbour>& sink) {
  BackEnd& back_end = run.back_end();
  Timings& timings = run.job().timings();
  const io::NumberRows& rows = run.rows();
  const MatchJob job{rows.query,
                             rows.train,
                             {},
                             plan_search(rows.format.columns, back_end.memory_limit),
                             queries};
  const auto convert = [&](const MatchedPass<TwoNearest>& pass) {
    std::vector<Neighbour> lists;
    Index query = pass.first_query;
    for (const auto& [index, distance] : pass.nearest) {
      const Index first = options.exclude_self && index[0] == query ? 1 : 0;
      for (Index rank = first; rank < first + options.k; ++rank) {
        const Neighbour found{static_cast<double>(distance[rank]), index[rank]};
        lists.push_back(found.index < 0 ? Neighbour{} : found);
      }
      ++query;
    }
    sink(pass.first_query, {lists.data(), std::ssize(pass.nearest), options.k});
  };
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) {
      cuda::HammingScanner scanner(*back_end.gpu, back_end.gpu_options, timings);
      return match(scanner, job, convert, timings);
    }
  }
  cpu::HammingScanner scanner(back_end.cpu_options, timings);
  match(scanner, job, convert, timings);
}

int run_knn(const Options& options) {
  DistanceRun run(DistanceRun::Kind::knn, options.distances);
  if (options.exclude_self) run.require_one_matrix("--exclude-self");
  const ScalarType type = options.distances.precision.value_or(ScalarType::float64);
  const Index all_queries = run.rows().query.rows;
  const Range share = run.job().shard().of(all_queries);
  const Index queries = share.count;
  const Index rows = run.rows().train.rows;

  run.open_output(header(), static_cast<double>(queries) * static_cast<double>(options.k));
  run.take(share, share, all_queries);
  if (io::Hdf5Result* result = run.job().hdf5()) {
    result->attribute("k", options.k);
    result->attribute("exclude_self", options.exclude_self);
    result->create("index", ScalarType::int64, {queries, options.k});
    result->create("distance", type, {queries, options.k});
  }

  Timings& timings = run.job().timings();
  const auto write = [&](Index first_query, Lists lists) {
    const PhaseTimer timer(timings.write);
    run.wipe_progress();
    const auto as_type = type == ScalarType::float32 ? write_pass<float> : write_pass<double>;
    as_type(first_query, lists, options.k, run);
  };
  const DistanceJob job =
      run.start(static_cast<double>(all_queries) * static_cast<double>(rows));
  if (suits_hamming_kernel(options, run)) {
    search_bits(options, run, share, write);
  } else {
    knn(job, options.k, options.exclude_self, run.solver<Knn>(), write, timings);
  }
  run.finish(concat("the ", options.k, " nearest of ", counted(rows, "training row"), " for ",
                    queries, queries == 1 ? " query" : " queries"));
  return kExitDone;
}

}  // namespace

void merge_knn(const Merge& merge) {
  merge.stack(header(), [](const io::PartBlock& block, Index row, io::CsvWriter& csv) {
    const io::PartRows& index = block.at("index");
    const io::PartRows& distance = block.at("distance");
    for (Index rank = 0; rank < index.columns(); ++rank) {
      csv.field(block.items.first + row);
      csv.field(rank);
      index.print(row, rank, csv);
      distance.print(row, rank, csv);
      csv.end_row();
    }
  });
}

void add_knn(CommandLine& program) {
  const auto options = std::make_shared<Options>();
  Subcommand subcommand = program.add("knn", "Find each query's k nearest training rows, exactly",
                                      [options] { return run_knn(*options); });
  options->distances.declare(subcommand, "float64; ranking is always in float64");
  subcommand.heading("Neighbours")
      .option("-k", "K", into(options->k, as_count), "How many for each query (default: 10)")
      .flag("--exclude-self", options->exclude_self,
            "With one matrix, leave each row out of its own list")
      .examples({"gpudist knn --in x.csv -k 5 --exclude-self",
                 "gpudist knn --in a.h5 --metric '2*correlation[0:64] + 0.5*euclidean[64:67]'",
                 "gpudist knn --in a.h5 --metric 'sqrt(sum(w*(x-y)^2))' --weights a.h5:/w"});
}

}  // namespace gpudist::app
