#include "lasso/tensor.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/floats.hpp"
#include "core/parallel.hpp"
#include "core/scalars.hpp"
#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "io/models/weights.hpp"

namespace gpudist {
namespace {

/// Reading a tile again costs less than the page faults of a larger one.
constexpr Index kMostTileBytes = 64 * kMiB;

}  // namespace

std::uint8_t* TileMemory::take(Index bytes, Index most) {
  if (bytes > std::ssize(memory_) || std::ssize(memory_) > std::max(bytes, most)) {
    memory_ = Uninitialised<std::uint8_t>();
    malloc_trim(0);  // or glibc keeps the old tile beside the new one
    memory_.resize(bytes);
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

LassoInput TensorRun::read(Index first_row, Index rows, int threads) {
  is_counting_ = options_.report && first_row == rows_seen_;
  if (is_counting_) rows_seen_ += rows;
  if (device_weights_) {
    return {device_weights_->load({first_row, rows}).data,
            device_labels_ ? reinterpret_cast<const std::int32_t*>(
                                 device_labels_->load({first_row, rows}).data)
                           : nullptr};
  }
  const PhaseTimer timer(timings_.read);
  auto* labels = reinterpret_cast<std::int32_t*>(buffers_[kLabels]);
  read_rows(source_, {first_row, rows}, buffers_[kWeights], threads);
  if (labels != nullptr) choice_.groups.labels(first_row, rows, labels);
  return {buffers_[kWeights], labels};
}

/// A GPU takes far larger tiles than the host does, and their results come back a host's tile at a
/// time.
void TensorRun::reach_device(BackEnd& back_end, Index memory_limit, LassoTiles& tiles,
                             LassoResult& result) {
  const Index rows = plan_tile_rows(problem_, (memory_limit / 2 - untiled_bytes()) / row_bytes());
  if (back_end.gpu() == nullptr || (rows <= tile_rows_ && source_.gpu == nullptr)) return;
  tiles.rows = rows;
  device_weights_.emplace(back_end, source_, rows);
  if (choice_.groups.labels) {
    const auto read_labels = [this](Index first, Index count, std::uint8_t* out) {
      choice_.groups.labels(first, count, reinterpret_cast<std::int32_t*>(out));
    };
    device_labels_.emplace(
        back_end, RowSource{problem_.rows, problem_.columns * element_bytes(kLabels), read_labels},
        rows);
  }
  const auto bytes = [this](Buffer buffer, Index count) {
    return count * problem_.columns * element_bytes(buffer == kNewWeights ? kWeights : buffer);
  };
  for (const auto& [buffer, matrix] : {std::pair{kBroadcast, &result.broadcast},
                                       {kGradient, &result.gradient},
                                       {kNewWeights, &result.weights}}) {
    if (*matrix != nullptr)
      *matrix = (device_results_.at(buffer) = back_end.allocate(bytes(buffer, rows))).get();
  }
  tiles.changed = [this, &back_end, bytes, changed = tiles.changed](Index first_row, Index count) {
    is_counting_ = false;
    for (Index done = 0; done < count; done += tile_rows_) {
      const Index some = std::min(tile_rows_, count - done);
      if (problem_.prox)
        read_rows(source_, {first_row + done, some}, buffers_[kWeights], back_end.threads());
      for (const Buffer buffer : {kBroadcast, kGradient, kNewWeights}) {
        const std::uint8_t* from = device_results_.at(buffer).get();
        if (from != nullptr)
          copy(back_end, buffers_.at(buffer), from + bytes(buffer, done), bytes(buffer, some),
               timings_.download);
      }
      changed(first_row + done, some);
    }
  };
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

double TensorRun::run(BackEnd& back_end, Index memory_limit, std::span<const Index> labels,
                      TileMemory& memory, LassoOutput& output) {
  source_ = timed(timings_.read, [&] { return io::open_weights(model_, tensor_); });
  if (options_.report) {
    source_ = watched(source_, [this](Index /*first*/, RowBlock rows) {
      if (!is_counting_) return;
      zeros_ += count_zeros(problem_.type, rows.data, rows.rows * problem_.columns,
                            options_.zero_below.value_or(0));
    });
  }
  lay_out(memory, memory_limit);
  const Index groups = group_count(problem_);
  const bool prunes = choice_.changes && options_.prune;
  Uninitialised<double> norms(groups);
  results_ = {norms, std::vector<std::uint8_t>(prunes ? groups : 0), labels};
  const LassoResult result{
      results_.norms.data(), &results_.penalty,   prunes ? results_.mask.data() : nullptr,
      buffers_[kBroadcast],  buffers_[kGradient], buffers_[kNewWeights]};
  LassoTiles tiles{.rows = tile_rows_,
                   .read = [&](Index first_row,
                               Index rows) { return read(first_row, rows, back_end.threads()); },
                   .measured =
                       [&] {
                         if (!std::isfinite(results_.penalty)) refuse_values();
                       },
                   .changed =
                       [&](Index first_row, Index rows) {
                         if (problem_.prox) note_shrinkage(first_row, rows);
                         output.write_rows(tensor_, first_row, rows, result);
                       }};
  LassoResult resident = result;
  reach_device(back_end, memory_limit, tiles, resident);
  back_end.compute(problem_, tiles, resident);
  results_.zero_elements = zeros_;
  for (Index row = 0; row < std::ssize(silent_) && !problem_.prox; ++row)
    silent_[row] = results_.mask[row] == 0;
  output.silence(choice_.companions, silent_);
  output.write_groups(tensor_, results_);
  return results_.penalty;
}

}  // namespace gpudist
