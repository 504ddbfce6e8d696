#include "lasso/tensor.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/floats.hpp"
#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "io/models/weights.hpp"
#include "core/scalars.hpp"
#include "lasso/report.hpp"

namespace gpudist {
namespace {

/// Reading a tile again costs less than the page faults of a larger one.
constexpr Index kMostTileBytes = 64 * kMiB;

Timings solve_on(BackEnd& back_end, const GroupLasso& problem, const LassoTiles& tiles,
                 const LassoResult& result) {
  if constexpr (cuda::kBuilt) {
    if (back_end.gpu) return cuda::solve(*back_end.gpu, problem, tiles, result);
  }
  return cpu::solve(problem, tiles, result, back_end.cpu_options);
}

}  // namespace

std::uint8_t* TileMemory::take(Index bytes, Index most) {
  if (bytes > bytes_ || bytes_ > std::max(bytes, most)) {
    memory_ = UninitialisedBytes(0);
    malloc_trim(0);  // or glibc keeps the old tile beside the new one
    memory_ = UninitialisedBytes(bytes);
    bytes_ = bytes;
  }
  return memory_.data();
}

TensorRun::TensorRun(const LassoOptions& options, const io::Model& model, const Chosen& choice,
                     Timings& timings)
    : options_(options),
      model_(model),
      choice_(choice),
      tensor_(*choice.tensor),
      timings_(timings),
      problem_(options.problem_for(tensor_, choice.groups.grouping, choice.changes)),
      silent_(choice.companions.empty() ? 0 : tensor_.output.length(tensor_.shape), problem_.prox) {
}

Index TensorRun::element_bytes(int buffer) const {
  const Index derived = bytes_of(derived_type(problem_.type));
  if (buffer == kLabels) return choice_.groups.labels ? kBytesOf<std::int32_t> : 0;
  if (buffer == kBroadcast) return options_.broadcast ? derived : 0;
  if (buffer == kGradient) return options_.gradient ? derived : 0;
  // Shrunk weights are compared with the old ones. Pruned ones take their place.
  return buffer == kWeights || problem_.prox ? bytes_of(problem_.type) : 0;
}

Index TensorRun::row_bytes() const {
  // A GPU has a buffer for each direction in any case.
  Index bytes = choice_.changes && !problem_.prox ? bytes_of(problem_.type) : 0;
  for (int buffer = 0; buffer < kBuffers; ++buffer) bytes += element_bytes(buffer);
  return problem_.columns * bytes + io::decoding_row_bytes(model_, tensor_);
}

Index TensorRun::untiled_bytes() const {
  // LassoOutput gathers whole slices along the first axis, where a row is less than that.
  const Index slice = tensor_.row_axes > 1 ? tensor_.elements() / tensor_.shape[0] : 0;
  const bool gives_weights = choice_.changes && options_.weights_go_to_out();
  return scratch_bytes(problem_) + slice * (element_bytes(kBroadcast) + element_bytes(kGradient) +
                                            (gives_weights ? bytes_of(problem_.type) : 0));
}

Index TensorRun::least_bytes() const {
  return untiled_bytes() + plan_tile_rows(problem_, 1) * row_bytes();
}

void TensorRun::lay_out(TileMemory& memory, Index memory_limit) {
  constexpr Index kAlignment = 64;
  // The other half is for the readers and writers.
  const Index tile_bytes = std::min(memory_limit / 2 - untiled_bytes(), kMostTileBytes);
  tile_rows_ = plan_tile_rows(problem_, tile_bytes / row_bytes());
  std::array<Index, kBuffers + 1> starts{};
  for (int buffer = 0; buffer < kBuffers; ++buffer) {
    const Index bytes = tile_rows_ * problem_.columns * element_bytes(buffer);
    starts.at(buffer + 1) = starts.at(buffer) + divide_up(bytes, kAlignment) * kAlignment;
  }
  std::uint8_t* all = memory.take(starts.back(), tile_bytes);
  for (int buffer = 0; buffer < kBuffers; ++buffer) {
    if (element_bytes(buffer) > 0) buffers_.at(buffer) = all + starts.at(buffer);
  }
  if (choice_.changes && !problem_.prox) buffers_[kNewWeights] = buffers_[kWeights];
}

LassoInput TensorRun::read(Index first_row, Index rows) {
  const PhaseTimer timer(timings_.read);
  auto* labels = reinterpret_cast<std::int32_t*>(buffers_[kLabels]);
  source_.read(first_row, rows, buffers_[kWeights]);
  if (labels != nullptr) choice_.groups.labels(first_row, rows, labels);
  if (options_.report && first_row == rows_seen_) {
    rows_seen_ += rows;
    results_.zero_elements += count_zeros(problem_.type, buffers_[kWeights],
                                          rows * problem_.columns, options_.zero_below.value_or(0));
  }
  return {buffers_[kWeights], labels};
}

/// Counts the weights that rounding has not put back, and finds the outputs that have any left.
void TensorRun::note_shrinkage(Index first_row, Index rows) {
  const Index count = rows * problem_.columns;
  const Index start = first_row * problem_.columns;
  const Index stride = tensor_.output.stride(tensor_.shape);
  visit_float(problem_.type, [&]<class T>(T /*zero*/) {
    using Bits = BitsOf<T>;
    const auto is_nonzero = [](Bits bits) { return static_cast<Bits>(bits << 1) != 0; };
    const auto at = [&](Buffer buffer, Index index) {
      return load<Bits>(buffers_[buffer] + index * sizeof(T));
    };
    Index changed = 0;
    for (Index index = 0; index < count; ++index) {
      changed += static_cast<Index>(at(kWeights, index) != at(kNewWeights, index)) &
                 static_cast<Index>(is_nonzero(at(kWeights, index)));
    }
    changed_weights_ += changed;
    if (silent_.empty()) return;
    Index output = start / stride % std::ssize(silent_);
    for (Index first = 0, end = stride - start % stride; first < count;
         first = std::exchange(end, end + stride)) {
      for (Index index = first; index < std::min(end, count) && silent_[output]; ++index) {
        silent_[output] = !is_nonzero(at(kNewWeights, index));
      }
      if (++output == std::ssize(silent_)) output = 0;
    }
  });
}

/// The kernels tell only that something is not finite, so that good weights pay for no search.
void TensorRun::refuse_values() {
  const Index stored_columns = tensor_.elements() / tensor_.shape[0];
  for (Index first = 0; first < problem_.rows; first += tile_rows_) {
    const Index rows = std::min(tile_rows_, problem_.rows - first);
    source_.read(first, rows, buffers_[kWeights]);
    visit_float(problem_.type, [&]<class T>(T /*zero*/) {
      for (Index at = 0; at < rows * problem_.columns; ++at) {
        const auto value = static_cast<double>(reinterpret_cast<const T*>(buffers_[kWeights])[at]);
        if (std::isfinite(value)) continue;
        const Index element = first * problem_.columns + at;
        throw InputError(tensor_.location, ", row ", element / stored_columns, ", column ",
                         element % stored_columns, ": the weight is ",
                         std::isnan(value) ? "NaN" : "infinite",
                         "; repair it, or leave the tensor out with `exclude`");
      }
    });
  }
  throw InputError(tensor_.location, " has a norm or a penalty too large for float64; scale down ",
                   "the weights or `lambda`");
}

double TensorRun::run(BackEnd& back_end, std::span<const Index> labels, TileMemory& memory,
                      LassoOutput& output) {
  source_ = timed(timings_.read, [&] { return io::open_weights(model_, tensor_); });
  lay_out(memory, back_end.memory_limit);
  const Index groups = group_count(problem_);
  const bool prunes = choice_.changes && options_.prune;
  const UninitialisedBytes norms(groups * kBytesOf<double>);
  results_ = {std::span(reinterpret_cast<double*>(norms.data()), groups),
              std::vector<std::uint8_t>(prunes ? groups : 0), labels};
  const LassoResult result{
      results_.norms.data(), &results_.penalty,   prunes ? results_.mask.data() : nullptr,
      buffers_[kBroadcast],  buffers_[kGradient], buffers_[kNewWeights]};
  const LassoTiles tiles{.rows = tile_rows_,
                         .read = [&](Index first_row, Index rows) { return read(first_row, rows); },
                         .measured =
                             [&] {
                               if (!std::isfinite(results_.penalty)) refuse_values();
                             },
                         .changed =
                             [&](Index first_row, Index rows) {
                               if (problem_.prox) note_shrinkage(first_row, rows);
                               output.write_rows(tensor_, first_row, rows, result);
                             }};

  const Timings solved = solve_on(back_end, problem_, tiles, result);
  timings_.device = solved.device;
  timings_.kernel = solved.kernel;
  timings_.upload += solved.upload;
  timings_.compute += solved.compute;
  timings_.download += solved.download;
  for (Index row = 0; row < std::ssize(silent_) && !problem_.prox; ++row)
    silent_[row] = results_.mask[row] == 0;
  output.silence(choice_.companions, silent_);
  output.write_groups(tensor_, results_);
  return results_.penalty;
}

}  // namespace gpudist
