// Codes and packs rows. A team codes one row, and each of its lanes four columns at a time.

#include "kernels/neighbours/scan/measure.cuh"
#include "kernels/neighbours/scan/scan.hpp"

namespace gpudist::cuda::scan {
namespace {

constexpr int kThreads = 256;
constexpr int kBlockRows = kThreads / kTeamThreads;
constexpr int kLaneColumns = 4;

/// Writes this lane's part of a row. `load(column)` is called for several columns before
/// `code_of(column, loaded)` is; columns from `columns` on are zeros.
template <class Element, class Load, class CodeOf>
__device__ void write_row(const PackedRows& packed, Index position, int columns, Load load,
                          CodeOf code_of) {
  constexpr int kSize = sizeof(Element);
  constexpr int kTurn = kTeamThreads * kLaneColumns;
  constexpr int kTurns = 4;
  struct alignas(kLaneColumns * kSize) Four {
    Element codes[kLaneColumns];
  };
  const int end = packed.steps * kStepBytes / kSize;
  for (int start = lane_in_team() * kLaneColumns; start < end; start += kTurns * kTurn) {
    decltype(load(0)) loaded[kTurns][kLaneColumns] = {};
#pragma unroll
    for (int i = 0; i < kTurns * kLaneColumns; ++i) {
      const int column = start + i / kLaneColumns * kTurn + i % kLaneColumns;
      if (column < columns) loaded[i / kLaneColumns][i % kLaneColumns] = load(column);
    }
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      const int first = start + turn * kTurn;
      if (first >= end) break;
      Four four{};
#pragma unroll
      for (int i = 0; i < kLaneColumns; ++i) {
        if (first + i < columns) four.codes[i] = code_of(first + i, loaded[turn][i]);
      }
      *reinterpret_cast<Four*>(packed.piece(position, first * kSize / 16) + first * kSize % 16) =
          four;
    }
  }
}

/// Bits are spread to a byte each where 1-bit products are lacking.
template <Code kCode>
__device__ RowTerms code_bits(const PackTask& task, Index position, const std::uint8_t* row,
                              int columns) {
  constexpr int kSpread = kCode == Code::bytes ? 8 : 1;
  int count = 0;
  write_row<std::uint8_t>(
      task.packed, position, kSpread * columns, [&](int column) { return row[column / kSpread]; },
      [&](int column, std::uint8_t byte) {
        const std::uint8_t code = kSpread == 1 ? byte : byte >> column % 8 & 1;
        count += __popc(code);
        return code;
      });
  return task.coding.terms_of_bits(team_sum(count));
}

template <Code kCode, class T>
__device__ RowTerms code_numbers(const PackTask& task, Index position, const T* row, int columns) {
  const Coding& coding = task.coding;
  const auto in_frame = [&](int column, T stored, double scale) {
    if (coding.root_weights != nullptr) scale *= coding.root_weights[column];
    return (static_cast<double>(stored) - coding.centre[column]) * scale;
  };
  double stretch = 1;
  bool is_zero = false;
  if (task.are_only_queries && coding.stretches()) {
    double largest = 0, squares = 0;
    int nonzero = 0;
    for (int column = lane_in_team(); column < columns; column += kTeamThreads) {
      const double value = in_frame(column, row[column], coding.scale);
      largest = fmax(largest, fabs(value));
      squares += value * value;
      nonzero |= static_cast<double>(row[column]) != 0;
    }
    largest = over_team(largest, [](double a, double b) { return fmax(a, b); });
    stretch = coding.stretch_for(largest, team_sum(squares));
    is_zero = team_sum(nonzero) == 0;
  }
  RowSums sums;
  write_row<CodeElement<kCode>>(
      task.packed, position, columns, [&](int column) { return row[column]; },
      [&](int column, T stored) {
        return coding.round<kCode>(in_frame(column, stored, coding.scale * stretch), sums.squares,
                                   sums.error_squares, sums.excess, sums.total);
      });
  RowTerms terms =
      coding.terms_of({team_sum(sums.squares), team_sum(sums.error_squares), team_sum(sums.excess),
                       std::is_integral_v<T> ? team_sum(sums.total) : 0});
  terms.stretch = stretch;
  if (is_zero) terms.base = NAN;
  return terms;
}

/// Positions past an image's end get zeros, and the lowest score. `T` is void for bits.
template <Code kCode, class T>
__global__ void __launch_bounds__(kThreads, 3) pack_rows(const __grid_constant__ PackTask task) {
  const Index start = Index{blockIdx.x} * kBlockRows;
  const auto start_of = [&](int index) { return task.images[index].first_position; };
  const Image image = task.images == nullptr
                          ? task.only
                          : task.images[find_last_at_most(task.image_count, start_of, start)];
  const Index position = start + threadIdx.x / kTeamThreads;
  const auto number = static_cast<int>(position - image.first_position);
  const bool exists = number < image.count;
  const Index offset = exists ? image.row_at(number) * task.coding.columns : 0;
  const auto columns = static_cast<int>(exists ? task.coding.columns : 0);
  RowTerms terms;
  if constexpr (std::is_void_v<T>) {
    terms = code_bits<kCode>(task, position, image.rows + offset, columns);
  } else {
    terms = code_numbers<kCode>(task, position, reinterpret_cast<const T*>(image.rows) + offset,
                                columns);
  }
  if (lane_in_team() != 0) return;
  const PackedRows& packed = task.packed;
  const int lowest = is_float(kCode) ? __float_as_int(-INFINITY) : INT_MIN;
  packed.bias(position) = exists ? task.coding.bias_of(terms) : lowest;
  if (packed.terms != nullptr) packed.terms[position] = terms;
  if (packed.strip_slacks == nullptr || !exists) return;
  // Positive floats order like their bits.
  atomicMax(reinterpret_cast<int*>(packed.strip_slacks) + position / kStripRows,
            __float_as_int(terms.is_loose ? INFINITY : terms.slack));
}

}  // namespace

void pack(const PackTask& task, const Stream& stream) {
  const Index positions = round_up(task.positions, kTileRows);
  if (positions == 0) return;
  if (task.packed.strip_slacks != nullptr)
    stream.fill_bytes(task.packed.strip_slacks, 0, positions / kStripRows);
  const Code code = task.coding.code;
  auto kernel = code == Code::bits ? pack_rows<Code::bits, void> : pack_rows<Code::bytes, void>;
  if (task.coding.metric != Metric::hamming) {
    with_element_type(task.type, [&]<class T>(T /*type*/) {
      kernel = code == Code::bytes ? pack_rows<Code::bytes, T> : pack_rows<Code::halves, T>;
    });
  }
  kernel<<<positions / kBlockRows, kThreads, 0, stream.get()>>>(task);
  check_launch();
}

}  // namespace gpudist::cuda::scan
