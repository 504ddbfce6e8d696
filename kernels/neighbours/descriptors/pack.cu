// Codes and packs images. A *team* of eight lanes codes one row, a piece of 16 bytes at a time.

#include <cuda_fp16.h>

#include <climits>
#include <cub/block/block_reduce.cuh>

#include "kernels/device/warp.cuh"
#include "kernels/neighbours/descriptors/elements.cuh"
#include "kernels/neighbours/descriptors/packed.hpp"

namespace gpudist::cuda::descriptors {
namespace {

constexpr int kThreads = 256;
constexpr int kTeamThreads = 8;
constexpr int kBlockRows = kThreads / kTeamThreads;

template <class T>
__device__ T team_sum(T value) {
  for (int lanes = 1; lanes < kTeamThreads; lanes *= 2)
    value += __shfl_xor_sync(kAllLanes, value, lanes);
  return value;
}

__device__ double root_weight(const PackedImages& packed, Index column) {
  return packed.root_weights != nullptr ? packed.root_weights[column] : 1;
}

/// One block centres each column on a sample's mean, and scales the sample to about 2^10, which
/// leaves float16 room for much larger values and much smaller ones.
__global__ void __launch_bounds__(kThreads) fit_frame(PackedImages packed, DescriptorRows sample) {
  constexpr Index kSamples = 128;
  const Index columns = packed.format.columns;
  const Index count = min(sample.rows, kSamples);
  const Index stride = sample.rows / count * columns;
  double widest = 0;
  for (Index column = threadIdx.x; column < columns; column += kThreads) {
    with_elements(packed.format.type, sample.data, [&](const auto* values) {
      double sum = 0;
      int numbers = 0;
      double least = INFINITY;
      double most = -INFINITY;
#pragma unroll 8
      for (Index i = 0; i < count; ++i) {
        const auto value = static_cast<double>(values[i * stride + column]);
        sum += isnan(value) ? 0 : value;
        numbers += isnan(value) ? 0 : 1;
        least = min(least, value);
        most = max(most, value);
      }
      // Moving the rows would change their inner products.
      const double centre = packed.centre[column] =
          packed.format.metric == Metric::l2 ? sum / max(numbers, 1) : 0;
      widest = max(widest, max(most - centre, centre - least) * root_weight(packed, column));
    });
  }
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage storage;
  widest = Reduce(storage).Reduce(widest, [](double a, double b) { return max(a, b); });
  if (threadIdx.x != 0) return;
  *packed.frame = {widest > 0 ? ldexp(1.0, 10 - max(-480, min(ilogb(widest), 480))) : 1};
}

/// Writes this lane's pieces of a row, made of `code_of(column)`, which is 0 past `columns`.
template <class Element, class CodeOf>
__device__ void write_pieces(const PackedImages& packed, Place place, Index columns,
                             CodeOf code_of) {
  constexpr int kElements = 16 / sizeof(Element);
  for (int piece = threadIdx.x % kTeamThreads; piece < 2 * packed.steps; piece += kTeamThreads) {
    alignas(16) Element codes[kElements];
#pragma unroll
    for (int i = 0; i < kElements; ++i) {
      const int column = piece * kElements + i;
      codes[i] = column < columns ? code_of(column) : Element{};
    }
    *reinterpret_cast<uint4*>(packed.pieces(place) + Index{piece} * PackedImages::kPieceStride) =
        *reinterpret_cast<const uint4*>(codes);
  }
}

/// Signed bytes are coded 128 higher, and bits as a byte each where 1-bit products are lacking.
__device__ RowTerms code_exactly(const PackedImages& packed, Place place, const std::uint8_t* row,
                                 Index columns) {
  const Metric metric = packed.format.metric;
  const bool is_signed = packed.format.type == ScalarType::int8;
  const bool spreads = metric == Metric::hamming && packed.code == Code::bytes;
  int base = 0;
  write_pieces<std::uint8_t>(packed, place, spreads ? 8 * columns : columns, [&](int column) {
    const int code =
        spreads ? row[column / 8] >> column % 8 & 1 : row[column] ^ (is_signed ? 0x80 : 0);
    if (metric == Metric::hamming) base += __popc(code);
    if (metric == Metric::l2) base += code * code;
    if (metric == Metric::dot && is_signed) base += 256 * code - 128 * 128;
    return static_cast<std::uint8_t>(code);
  });
  return {static_cast<double>(team_sum(base))};
}

__device__ RowTerms code_as_halves(const PackedImages& packed, Place place, const std::uint8_t* row,
                                   Index columns) {
  constexpr double kLargestHalf = 65504;
  // The bound is tightest when this is the typical relative error of rounding to float16.
  constexpr double kTypicalError = 0x1p-12;
  const double scale = packed.frame->scale;
  double squares = 0;
  double error_squares = 0;
  int undefined = 0;
  with_elements(packed.format.type, row, [&](const auto* values) {
    write_pieces<__half>(packed, place, columns, [&](int column) {
      const auto stored = static_cast<double>(values[column]);
      undefined |= isnan(stored);
      const double value = (stored - packed.centre[column]) * root_weight(packed, column) * scale;
      const __half code =
          __float2half(static_cast<float>(max(-kLargestHalf, min(value, kLargestHalf))));
      const double error = value - __half2float(code);
      squares += value * value;
      error_squares += error * error;
      return code;
    });
  });
  squares = team_sum(squares);
  error_squares = team_sum(error_squares);
  if (team_sum(undefined) != 0) return {NAN};
  const double longest = sqrt(squares) + sqrt(error_squares);
  const double summing_error = static_cast<double>(columns + 16) * 0x1p-22;
  const double slack =
      1.01 * ((kTypicalError + summing_error) * longest * longest + error_squares / kTypicalError);
  // A row far outside the frame has no useful bound, and is always looked at.
  if (!(slack < 1e30)) return {-INFINITY, INFINITY};
  return {(packed.format.metric == Metric::l2 ? squares : 0) - slack, slack};
}

/// Rows past an image's end are zeros with the lowest score.
__global__ void __launch_bounds__(kThreads)
    pack_rows(const __grid_constant__ PackedImages packed, int image_count) {
  const int round = blockIdx.x / (kRoundRows / kBlockRows);
  const auto first_round_of = [&](int index) { return packed.images[index].first_round; };
  const Image image = packed.images[find_last_at_most(image_count, first_round_of, round)];
  const int row = (round - image.first_round) * kRoundRows +
                  blockIdx.x % (kRoundRows / kBlockRows) * kBlockRows + threadIdx.x / kTeamThreads;
  const bool exists = row < image.count;
  const Place place = Place::of(image, row);
  const std::uint8_t* stored = image.rows + row * packed.format.row_bytes();
  const Index columns = exists ? packed.format.columns : 0;
  const bool is_rounded = packed.code == Code::halves;
  const RowTerms terms = is_rounded ? code_as_halves(packed, place, stored, columns)
                                    : code_exactly(packed, place, stored, columns);
  if (threadIdx.x % kTeamThreads != 0) return;

  packed.terms_of(image, row) = terms;
  if (!is_rounded) {
    *packed.bias(place) =
        exists ? static_cast<int>(-terms.base) * (1 << packed.score_shift) : INT_MIN;
    return;
  }
  const bool is_ranked = exists && !isnan(terms.base);
  *packed.bias(place) = __float_as_uint(is_ranked ? __double2float_ru(-terms.base) : -INFINITY);
  if (terms.slack > packed.frame->most_slack) {
    // Positive doubles order like their bits.
    atomicMax(reinterpret_cast<long long*>(&packed.frame->most_slack),
              __double_as_longlong(terms.slack));
  }
}

}  // namespace

void pack(const PackedImages& packed, int image_count, Index rounds, DescriptorRows sample,
          const Stream& stream) {
  if (rounds == 0) return;
  if (packed.code == Code::halves) fit_frame<<<1, kThreads, 0, stream.get()>>>(packed, sample);
  pack_rows<<<rounds*(kRoundRows / kBlockRows), kThreads, 0, stream.get()>>>(packed, image_count);
  check_launch();
}

}  // namespace gpudist::cuda::descriptors
