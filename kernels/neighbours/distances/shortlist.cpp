#include "kernels/neighbours/distances/shortlist.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/neighbours/descriptors/searcher.hpp"
#include "kernels/neighbours/distances/tiler.hpp"

namespace gpudist::cuda::distances {
namespace {

using metrics::Form;
using metrics::Op;

struct Kept {
  descriptors::Searcher searcher;
  Buffer steps;
  Buffer weights;
  Buffer root_weights;
};

DescriptorFormat format_of(const metrics::Plan& plan) {
  if (plan.plain->form == Form::product) return {Metric::dot, plan.type, plan.columns};
  if (plan.type == ScalarType::uint8) return {Metric::hamming, plan.type, plan.columns};
  return {Metric::l2, plan.type, plan.columns};
}

/// A plain result is a chain of operations on one reduction. Repeating them, rather than applying
/// Plain::scale, gives the bits that the CPU gives.
std::vector<Step> steps_of(const metrics::Plan& plan) {
  std::vector<Step> steps;
  for (const metrics::Tree* tree = &plan.result; tree->op != Op::reduction;) {
    const metrics::Tree* inner = &tree->operands.front();
    const metrics::Tree* factor = &tree->operands.back();
    if (inner->op == Op::number) std::swap(inner, factor);
    steps.push_back({tree->op, factor->value});
    tree = inner;
  }
  if (plan.plain->form == Form::product) steps.push_back({Op::negate});
  std::ranges::reverse(steps);
  return steps;
}

template <class T>
const T* upload(const std::vector<T>& values, Buffer& buffer, const Stream& stream) {
  return stream.on_device(values.data(), std::ssize(values), buffer);
}

struct Chunks {
  Index queries = 0;
  Index rows = 0;
  Index splits = 0;
};

/// Training rows come in long chunks, since a query measures nearly k groups of each.
Chunks choose_chunks(const KnnBlock& problem, const Device& device, Index scratch_bytes) {
  constexpr Index kLongestChunk = 4 * kMiB;
  constexpr Index kShortestSplit = descriptors::kRoundRows;
  const DescriptorFormat format = format_of(problem.plan);
  const Index row_bytes = descriptors::packed_bytes_per_row(format);
  const auto fitting = [&](Index bytes) {
    return std::clamp<Index>(scratch_bytes / 2 / bytes, descriptors::kRoundRows, kLongestChunk);
  };
  const Index rows = std::min(fitting(row_bytes), problem.train.rows);
  // With twice as many splits as neighbours, one split in 70,000 has more of them than it can list.
  // A multiple of the multiprocessors fills the GPU, however few the queries.
  const Index splits = std::min(round_up(2 * problem.nearest.columns, device.multiprocessors),
                                divide_up(rows, kShortestSplit));
  const Index list_bytes =
      splits * kBytesOf<descriptors::KeyList> + descriptors::Searcher::list_bytes(1, rows);
  return {fitting(row_bytes + list_bytes), rows, splits};
}

}  // namespace

bool suits_shortlist(const metrics::Plan& plan) {
  if (!plan.plain || plan.columns > kMaxDescriptorColumns) return false;
  return plan.plain->form == Form::squared_difference ||
         (plan.plain->form == Form::product && plan.plain->scale < 0);
}

Kernel search_shortlists(Context::State& context, const KnnBlock& problem, const Options& options) {
  const metrics::Plan& plan = problem.plan;
  const Stream& stream = context.stream;
  auto& kept = context.keep<Kept>();
  const DescriptorFormat format = format_of(plan);
  const Kernel kernel = descriptors::choose_kernel(context.device, options, format);
  const std::vector<Step> steps = steps_of(plan);
  Settlement settlement{upload(steps, kept.steps, stream), static_cast<int>(steps.size())};
  // Squares of narrower types stay within float64's range, unless they are weighted.
  if (plan.plain->is_euclidean() && is_float(format.type) &&
      (format.type == ScalarType::float64 || plan.plain->weighted)) {
    settlement.euclidean_scale = plan.plain->scale;
  }
  const double* root_weights = nullptr;
  if (plan.plain->weighted) {
    std::vector<double> roots = plan.weights;
    for (double& weight : roots) weight = std::sqrt(weight);
    root_weights = upload(roots, kept.root_weights, stream);
    settlement.weights = upload(plan.weights, kept.weights, stream);
    settlement.underflow = 1e-300 * std::ranges::max(plan.weights);
  }

  const Chunks chunks = choose_chunks(problem, context.device, options.scratch_bytes);
  for_each_chunk(problem.query, chunks.queries, [&](PreparedRows queries, Index first_query) {
    const auto count = static_cast<int>(queries.rows);
    settlement.nearest = problem.nearest.slice(first_query, count);
    for_each_chunk(problem.train, chunks.rows, [&](PreparedRows rows, Index first_row) {
      kept.searcher.hold(context, format, kernel,
                         {{queries.data, count}, {rows.data, static_cast<int>(rows.rows)}}, rows,
                         root_weights);
      const descriptors::Search search{.query_image = 0, .train_image = 1, .queries = count};
      settlement.first_train = problem.first_train + first_row;
      settle(kept.searcher.scan(context, {search}, nullptr, chunks.splits), settlement, stream);
    });
  });
  return kernel;
}

}  // namespace gpudist::cuda::distances
