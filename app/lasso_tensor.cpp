#include "lasso_tensor.hpp"

#include <cmath>

#include "gpudist/core/floats.hpp"
#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "lasso_report.hpp"

namespace gpudist::app {
namespace {

/// Reading a tile again costs less than the page faults of a larger one.
constexpr Index kMostTileBytes = 64 * kMiB;

Index tile_bytes(const GroupLasso& problem, const BackEnd& back_end) {
  return std::min(back_end.memory_limit - scratch_bytes(problem), kMostTileBytes);
}

Timings solve_on(BackEnd& back_end, const GroupLasso& problem, const LassoTiles& tiles,
                 const LassoResult& result) {
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) return cuda::solve(*back_end.gpu, problem, tiles, result);
  }
  return cpu::solve(problem, tiles, result, back_end.cpu_options);
}

}  // namespace

TensorRun::TensorRun(const LassoOptions& options, const io::Tensor& tensor,
                     const TensorGroups& groups, const BackEnd& back_end, Timings& timings)
    : options_(options),
      tensor_(tensor),
      groups_(groups),
      timings_(timings),
      problem_(options.problem_for(tensor, groups.grouping)),
      tile_rows_(plan_tile_rows(problem_, tile_bytes(problem_, back_end) / row_bytes())),
      source_(tensor.open()),
      weights_(tile_of(tensor.type, true)),
      labels_(tile_of(ScalarType::int32, groups.labels != nullptr)) {}

Index TensorRun::row_bytes() const {
  const Index derived = (options_.broadcast ? 1 : 0) + (options_.gradient ? 1 : 0);
  // The CPU changes the weights in place, but a GPU has a buffer for each direction.
  const Index copies = options_.changes_weights() ? 2 : 1;
  return problem_.columns *
         (copies * bytes_of(problem_.type) + derived * bytes_of(derived_type(problem_.type)) +
          (groups_.labels ? kBytesOf<std::int32_t> : 0));
}

UninitialisedBytes TensorRun::tile_of(ScalarType type, bool needed) const {
  return UninitialisedBytes(needed ? tile_rows_ * problem_.columns * bytes_of(type) : 0);
}

LassoInput TensorRun::read(Index first_row, Index rows) {
  const PhaseTimer timer(timings_.read);
  auto* labels = reinterpret_cast<std::int32_t*>(labels_.data());
  source_.read(first_row, rows, weights_.data());
  if (groups_.labels) groups_.labels(first_row, rows, labels);
  if (options_.report && first_row == rows_seen_) {
    rows_seen_ += rows;
    results_.zero_elements += count_zeros(problem_.type, weights_.data(), rows * problem_.columns,
                                          options_.zero_below.value_or(0));
  }
  return {weights_.data(), labels};
}

/// The kernels tell only that something is not finite, so that good weights pay for no search.
void TensorRun::refuse_values() {
  const Index columns = problem_.columns;
  for (Index first = 0; first < problem_.rows; first += tile_rows_) {
    const Index rows = std::min(tile_rows_, problem_.rows - first);
    source_.read(first, rows, weights_.data());
    visit_float(problem_.type, [&]<class T>(T /*zero*/) {
      for (Index at = 0; at < rows * columns; ++at) {
        const auto value = static_cast<double>(reinterpret_cast<const T*>(weights_.data())[at]);
        if (std::isfinite(value)) continue;
        throw InputError(tensor_.location, ", row ", first + at / columns, ", column ",
                         at % columns, ": the weight is ", std::isnan(value) ? "NaN" : "infinite",
                         "; repair it, or leave the tensor out with --select");
      }
    });
  }
  throw InputError(tensor_.location, " has a norm or a penalty too large for float64; scale down ",
                   "the weights or --lambda");
}

double TensorRun::run(BackEnd& back_end, std::span<const Index> labels, LassoOutput& output) {
  const Index groups = group_count(problem_);
  const UninitialisedBytes norms(groups * kBytesOf<double>);
  const UninitialisedBytes broadcast = tile_of(derived_type(problem_.type), options_.broadcast);
  const UninitialisedBytes gradient = tile_of(derived_type(problem_.type), options_.gradient);
  results_ = {std::span(reinterpret_cast<double*>(norms.data()), groups),
              std::vector<std::uint8_t>(options_.prune ? groups : 0), labels};
  const LassoResult result{results_.norms.data(),
                           &results_.penalty,
                           options_.prune ? results_.mask.data() : nullptr,
                           broadcast.data(),
                           gradient.data(),
                           options_.changes_weights() ? weights_.data() : nullptr};
  const LassoTiles tiles{
      .rows = tile_rows_,
      .read = [&](Index first_row, Index rows) { return read(first_row, rows); },
      .measured =
          [&] {
            if (!std::isfinite(results_.penalty)) refuse_values();
          },
      .changed = [&](Index first_row,
                     Index rows) { output.write_rows(tensor_, first_row, rows, result); }};

  const Timings solved = solve_on(back_end, problem_, tiles, result);
  timings_.device = solved.device;
  timings_.kernel = solved.kernel;
  timings_.upload += solved.upload;
  timings_.compute += solved.compute;
  timings_.download += solved.download;
  output.write_groups(tensor_, results_);
  return results_.penalty;
}

}  // namespace gpudist::app
