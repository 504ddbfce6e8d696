#include "neighbours/cpu/lane_machine.hpp"

#include <algorithm>
#include <utility>

namespace gpudist::cpu {
namespace {

using enum LaneProgram::Side;
using enum LaneProgram::Leaf;

/// A sum starts afresh in each block, which bounds its rounding as runs of kRunColumns do.
constexpr Index kBlockColumns = 32;

/// Values without y lie along the lanes by column, and the others by training row.
bool has_rows(LaneProgram::Side side) { return (side & kTrain) != 0; }

/// The fewer the columns, the more rows a block has.
Index block_rows(Index columns, Index group) {
  return std::min(group * std::max<Index>(1, kBlockColumns / columns), kTileRows);
}

}  // namespace

template <class T>
LaneMachine<T>::LaneMachine(LaneProgram program, Index columns, const TileKernels<T>& kernels)
    : program_(std::move(program)),
      block_rows_(block_rows(columns, kernels.group)),
      memory_(program_.buffers() * kBlockColumns * kernels.group + std::ssize(program_.values())) {
  const Index buffer_size = kBlockColumns * kernels.group;
  static_assert(kBlockColumns * kGroupVectors >= kTileRows, "a final tree takes one block");
  T* number = memory_.data() + program_.buffers() * buffer_size;
  for (const LaneProgram::Value& value : program_.values()) {
    Lanes<T>& lanes = values_.emplace_back();
    lanes.stride = has_rows(value.side) ? block_rows_ : 1;
    if (value.buffer) lanes.data = memory_.data() + *value.buffer * buffer_size;
    if (value.number) {
      *number = static_cast<T>(*value.number);
      lanes = {number++, 0};
    }
  }
  values_[kY].stride = kPanelStride;
  for (const LaneProgram::Side side : {kNeither, kTrain, kQuery, kBoth}) {
    for (const LaneProgram::Step& step : program_.steps(side)) {
      LaneStep<T> bound{kernels.step(step.op, step.fold), step};
      for (std::size_t i = 0; i < step.operands.size(); ++i) {
        const LaneProgram::Value& read = program_.values()[step.operands.at(i)];
        bound.is_single.at(i) = read.number || has_rows(side) != has_rows(read.side);
      }
      steps_.at(side).push_back(bound);
    }
  }
}

template <class T>
void LaneMachine<T>::run(LaneProgram::Side side, Index columns, Index rows) {
  const Index lines = has_rows(side) ? columns : 1;
  const Index width = has_rows(side) ? rows : columns;
  for (const LaneStep<T>& step : steps_[side]) step.kernel(step, values_.data(), lines, width);
}

template <class T>
void LaneMachine<T>::fold(const TileRun<T>& tile, T* results) {
  for (Index column = 0; column < tile.columns; column += kBlockColumns) {
    const Index columns = std::min(kBlockColumns, tile.columns - column);
    values_[kW].data = tile.w + column;
    run(kNeither, columns, 0);
    for (Index row = 0; row < tile.rows; row += block_rows_) {
      const Index rows = std::min(block_rows_, tile.rows - row);
      values_[kY].data = tile.y + column * kPanelStride + row;
      run(kTrain, columns, rows);
      for (Index query = 0; query < tile.queries; ++query) {
        values_[kX].data = tile.x + query * metrics::kRunColumns + column;
        values_[kTotal].data = results + query * kTileRows + row;
        run(kQuery, columns, rows);
        run(kBoth, columns, rows);
      }
    }
  }
}

template <class T>
const T* LaneMachine<T>::combine(T* reductions, Index stride, Index rows) {
  for (Index i = 0; i < program_.reductions(); ++i) {
    values_[kFirstReduction + i].data = reductions + i * stride;
  }
  run(kNeither, 1, rows);
  run(kBoth, 1, rows);
  return values_[program_.result()].data;
}

template class LaneMachine<float>;
template class LaneMachine<double>;

}  // namespace gpudist::cpu
