// Codes and packs rows. A team codes one row, and each of its lanes four columns at a time.

#include "kernels/neighbours/scan/measure.cuh"
#include "kernels/neighbours/scan/scan.hpp"

namespace gpudist::cuda::scan {
namespace {

constexpr int kThreads = 256;
constexpr int kBlockRows = kThreads / kTeamThreads;
constexpr int kLaneColumns = 4;

/// A lane's columns.
template <class T>
struct alignas(std::min<std::size_t>(16, kLaneColumns * sizeof(T))) Four {
  T values[kLaneColumns];
};

/// With zeros from `columns` on.
template <class T>
__device__ Four<T> load_four(const T* row, int first, int columns) {
  if (first + kLaneColumns <= columns &&
      reinterpret_cast<std::uintptr_t>(row) % alignof(Four<T>) == 0)
    return *reinterpret_cast<const Four<T>*>(row + first);
  Four<T> four;
#pragma unroll
  for (int i = 0; i < kLaneColumns; ++i)
    four.values[i] = first + i < columns ? row[first + i] : T{};
  return four;
}

/// Writes this lane's part of a row. `load(first)` is called for several columns before
/// `code_of(first, loaded)` is.
template <class Element, class Load, class CodeOf>
__device__ void write_row(const PackedRows& packed, Index position, Load load, CodeOf code_of) {
  constexpr int kSize = sizeof(Element);
  constexpr int kTurn = kTeamThreads * kLaneColumns;
  constexpr int kTurns = 4;
  const int end = packed.steps * kStepBytes / kSize;
  const int own = lane_in_team() * kLaneColumns;
  std::uint8_t* out = packed.piece(position, own * kSize / 16) + own * kSize % 16;
  for (int start = own; start < end; start += kTurns * kTurn) {
    decltype(load(0)) loaded[kTurns];
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) loaded[turn] = load(start + turn * kTurn);
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn, out += kSize * kTileStepBytes) {
      const int first = start + turn * kTurn;
      if (first >= end) break;
      const Four<Element> codes = code_of(first, loaded[turn]);
      *reinterpret_cast<Four<Element>*>(out) = codes;
      if (packed.plain != nullptr)
        *reinterpret_cast<Four<Element>*>(packed.plain_row(position) + first * kSize) = codes;
    }
  }
}

/// Bits are spread to a byte each where 1-bit products are lacking.
template <Code kCode>
__device__ RowTerms code_bits(const PackTask& task, Index position, const std::uint8_t* row,
                              int columns) {
  const auto load = [&](int first) {
    if constexpr (kCode == Code::bits) return load_four(row, first, columns);
    const int nibble = first / 8 < columns ? row[first / 8] >> first % 8 & 15 : 0;
    return std::bit_cast<Four<std::uint8_t>>(nibble * 0x204081 & 0x1010101);
  };
  int count = 0;
  write_row<std::uint8_t>(task.packed, position, load,
                          [&](int /*first*/, Four<std::uint8_t> bytes) {
                            count += __popc(std::bit_cast<unsigned>(bytes));
                            return bytes;
                          });
  return task.coding.terms_of_bits(team_sum(count));
}

template <Code kCode, class T>
__device__ RowTerms code_numbers(const PackTask& task, Index position, const T* row, int columns) {
  const Coding& coding = task.coding;
  double stretch = 1;
  bool is_zero = false;
  if (task.are_only_queries && coding.stretches()) {
    double largest = 0, squares = 0;
    int nonzero = 0;
    for (int column = lane_in_team(); column < columns; column += kTeamThreads) {
      const double root = coding.root_weights != nullptr ? coding.root_weights[column] : 1;
      const double value = static_cast<double>(row[column]) * (root * coding.scale);
      largest = fmax(largest, fabs(value));
      squares += value * value;
      nonzero |= static_cast<double>(row[column]) != 0;
    }
    largest = over_team(largest, [](double a, double b) { return fmax(a, b); });
    stretch = coding.stretch_for(largest, team_sum(squares));
    is_zero = team_sum(nonzero) == 0;
  }
  RowSums sums;
  const auto load = [&](int first) { return load_four(row, first, columns); };
  write_row<CodeElement<kCode>>(task.packed, position, load, [&](int first, const Four<T>& stored) {
    // Past the last column, all of these are zeros.
    const Four<double> centre = load_four(coding.centre, first, columns);
    Four<double> scale{1, 1, 1, 1};
    if (coding.root_weights != nullptr) scale = load_four(coding.root_weights, first, columns);
    Four<CodeElement<kCode>> codes;
#pragma unroll
    for (int i = 0; i < kLaneColumns; ++i) {
      const double value = (static_cast<double>(stored.values[i]) - centre.values[i]) *
                           (scale.values[i] * (coding.scale * stretch));
      codes.values[i] =
          coding.round<kCode>(value, sums.squares, sums.error_squares, sums.excess, sums.total);
    }
    return codes;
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
