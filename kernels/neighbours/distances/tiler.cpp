#include "kernels/neighbours/distances/tiler.hpp"

#include <array>
#include <map>
#include <vector>

#include "kernels/runtime/compiler.hpp"

namespace gpudist::cuda::distances {
namespace {

/// Keeps a grid within its limits, and a panel's rows within an int.
constexpr Index kLongestPanel = kMiB;

struct Libraries {
  std::map<std::string, std::shared_ptr<CUlib_st>> by_source;
};

struct Kept {
  Buffer query;
  Buffer train;
  Buffer weights;
  Buffer candidates;
  Buffer counts;
};

/// Queues the tile engine on one pair of chunks after another.
class Tiler {
 public:
  Tiler(Context::State& context, const metrics::Plan& plan, const TileKernel& kernel,
        bool is_single)
      : stream_(context.stream),
        kept_(context.keep<Kept>()),
        plan_(plan),
        kernel_(kernel),
        is_single_(is_single) {
    task_.weights = is_single ? upload_weights<float>() : upload_weights<double>();
    if (!plan.plain) return;
    task_.columns = static_cast<int>(plan.columns);
    task_.root = plan.plain->root;
    task_.scale = plan.plain->scale;
  }

  /// The rows of a panel of about this size.
  Index rows_in(Index bytes) const {
    const Index row_bytes = (plan_.columns + kSpareColumns) * (is_single_ ? 4 : 8);
    return std::clamp<Index>(bytes / row_bytes / kPanelRows * kPanelRows, kPanelRows,
                             kLongestPanel);
  }

  void hold_queries(PreparedRows queries) {
    task_.query = arrange(plan_, queries, is_single_, kept_.query, stream_);
  }

  template <class Sink>
  void run(PreparedRows train, Sink sink) {
    task_.train = arrange(plan_, train, is_single_, kept_.train, stream_);
    const dim3 grid(divide_up(train.rows, Index{kSideThreads} * kernel_.tile.rows),
                    divide_up(task_.query.rows, Index{kSideThreads} * kernel_.tile.queries));
    std::array<void*, 2> arguments{&task_, &sink};
    check(
        cudaLaunchKernel(kernel_.function, grid, kTileThreads, arguments.data(), 0, stream_.get()),
        "launch a GPU kernel");
  }

 private:
  template <class Real>
  const void* upload_weights() {
    const std::vector<Real> weights(plan_.weights.begin(), plan_.weights.end());
    return stream_.on_device(weights.data(), plan_.columns, kept_.weights);
  }

  const Stream& stream_;
  Kept& kept_;
  const metrics::Plan& plan_;
  TileKernel kernel_;
  bool is_single_;
  TileTask task_;
};

}  // namespace

TileKernel load_kernel(Context::State& context, const metrics::Plan& plan, Variant variant) {
  if (const std::optional<TileKernel> kernel = precompiled(plan, variant)) return *kernel;
  const Generated generated = generate(plan, variant);
  std::shared_ptr<CUlib_st>& library = context.keep<Libraries>().by_source[generated.source];
  if (!library) {
    const std::string code = compile(generated.source, context.device.capability);
    cudaLibrary_t loaded = nullptr;
    check(cudaLibraryLoadData(&loaded, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "load the metric's kernel");
    library.reset(loaded, cudaLibraryUnload);
  }
  cudaKernel_t function = nullptr;
  check(cudaLibraryGetKernel(&function, library.get(), kGeneratedKernel),
        "load the metric's kernel");
  return {function, generated.tile, "generated tiles"};
}

void store_tiles(Context::State& context, const PairwiseBlock& problem, const TileKernel& kernel,
                 Index scratch_bytes) {
  Tiler tiler(context, problem.plan, kernel, problem.is_single());
  const Index chunk_rows = tiler.rows_in(scratch_bytes / 2);
  const DistanceTile& out = problem.out;
  for_each_chunk(problem.query, chunk_rows, [&](PreparedRows queries, Index first_query) {
    tiler.hold_queries(queries);
    for_each_chunk(problem.train, chunk_rows, [&](PreparedRows train, Index first_row) {
      const Index offset = (first_query * out.stride + first_row) * bytes_of(out.type);
      tiler.run(train, StoreSink{static_cast<std::uint8_t*>(out.data) + offset, out.stride,
                                 out.type == ScalarType::float32});
    });
  });
}

void search_tiles(Context::State& context, const KnnBlock& problem, const TileKernel& kernel,
                  Index scratch_bytes) {
  // Every pair of a chunk may be a candidate, so the scratch memory limits the chunk's area.
  constexpr Index kFewestWantedRows = 2048;
  Tiler tiler(context, problem.plan, kernel, false);
  const Index pairs = scratch_bytes / 2 / kBytesOf<Candidate>;
  const Index panel_rows = tiler.rows_in(scratch_bytes / 4);
  const auto fitting = [&](Index others, Index all) {
    return std::min(
        all, std::clamp<Index>(pairs / others / kPanelRows * kPanelRows, kPanelRows, panel_rows));
  };
  const Index most_queries = fitting(kFewestWantedRows, problem.query.rows);
  const Index most_rows = fitting(most_queries, problem.train.rows);
  auto& kept = context.keep<Kept>();
  NearestSink sink{.k = problem.nearest.columns,
                   .candidates = kept.candidates.reserve<Candidate>(most_queries * most_rows),
                   .counts = kept.counts.reserve<int>(most_queries)};
  context.stream.fill_bytes(sink.counts, 0, most_queries);

  for_each_chunk(problem.query, most_queries, [&](PreparedRows queries, Index first_query) {
    const MatrixView<Neighbour> nearest = problem.nearest.slice(first_query, queries.rows);
    sink.nearest = reinterpret_cast<const Candidate*>(nearest.data);
    tiler.hold_queries(queries);
    for (Index first = 0, rows = 0; first < problem.train.rows; first += rows) {
      // A chunk no longer than what came before it yields about k candidates at most.
      sink.first_train = problem.first_train + first;
      rows = std::min(
          {std::max<Index>(sink.first_train, kPanelRows), most_rows, problem.train.rows - first});
      tiler.run(problem.train.slice(first, rows), sink);
      merge_candidates(sink, static_cast<int>(rows), nearest, context.stream);
    }
  });
}

}  // namespace gpudist::cuda::distances
