#include "io/models/weights.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/floats.hpp"
#include "core/scalars.hpp"

namespace gpudist::io {
namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes read_rows(const RowSource& source, Index first, Index count) {
  Bytes bytes(count * source.row_bytes);
  source.read(first, count, bytes.data());
  return bytes;
}

double number_at(ScalarType type, const Bytes& values, Index index) {
  if (type == ScalarType::float32) return load<float>(&values[index * sizeof(float)]);
  if (type == ScalarType::bfloat16) return static_cast<double>(load<BFloat16>(&values[index * 2]));
  return static_cast<double>(value_at(type, values.data(), index));
}

float decoded(Coding coding, std::uint8_t byte) {
  if (coding == Coding::plain) return static_cast<std::int8_t>(byte);
  if (coding == Coding::float8_e5m2) {
    return static_cast<float>(static_cast<double>(Float16{static_cast<std::uint16_t>(byte << 8)}));
  }
  const int exponent = byte >> 3 & 15;
  const auto fraction = static_cast<float>(byte & 7);
  const float magnitude = (byte & 0x7F) == 0x7F ? NAN
                          : exponent == 0       ? std::ldexp(fraction, -9)
                                                : std::ldexp(8 + fraction, exponent - 10);
  return byte < 0x80 ? magnitude : -magnitude;
}

/// How many of `length` weights share one of `scales` scales; 0 if that is unclear.
Index block_side(Index length, Index scales, Index configured) {
  constexpr Index kUsual = 128;
  if (scales == 1) return length;
  if (scales == length) return 1;
  const Index side = configured > 0 ? configured : kUsual;
  if (side <= length && divide_up(length, side) == scales) return side;
  return configured <= 0 && scales > 0 && length % scales == 0 ? length / scales : 0;
}

/// The rows and columns of weights that share a scale.
std::array<Index, 2> scale_block(const Model& model, const Tensor& tensor) {
  const Tensor& scales = model.tensors[tensor.factor.value()];
  const Index rows = tensor.shape[0];
  const Index columns = tensor.elements() / rows;
  if (scales.elements() == 1) return {rows, columns};
  if (scales.shape.size() == 1) {
    return tensor.output.first == 0 && scales.rows() == rows ? std::array{Index{1}, columns}
                                                             : std::array<Index, 2>{};
  }
  const Shape configured = model.scale_block.size() == 2 ? model.scale_block : Shape{0, 0};
  if (tensor.shape.size() > 2 && scales.columns() != 1) return {};
  return {block_side(rows, scales.rows(), configured[0]),
          block_side(columns, scales.columns(), configured[1])};
}

RowSource open_quantised(const Model& model, const Tensor& tensor) {
  std::array<float, 256> values{};
  for (std::size_t byte = 0; byte < values.size(); ++byte)
    values.at(byte) = decoded(tensor.coding, byte);
  const Index columns = tensor.columns();
  const Tensor* scales = tensor.factor ? &model.tensors[*tensor.factor] : nullptr;
  const auto block =
      scales != nullptr ? scale_block(model, tensor) : std::array{tensor.rows(), columns};
  const auto read = [=, codes = tensor.open(),
                     factors = scales != nullptr ? scales->open() : RowSource{}](
                        Index first, Index count, std::uint8_t* out) {
    const Bytes bytes = read_rows(codes, first, count);
    const Index first_band = first / block[0];
    const Index across = divide_up(columns, block[1]);
    const Bytes bands =
        scales != nullptr
            ? read_rows(factors, first_band, (first + count - 1) / block[0] + 1 - first_band)
            : Bytes();
    auto* weights = reinterpret_cast<float*>(out);
    for (Index row = 0; row < count; ++row) {
      for (Index part = 0; part < across; ++part) {
        const Index index = ((first + row) / block[0] - first_band) * across + part;
        const auto scale =
            scales != nullptr ? static_cast<float>(number_at(scales->type, bands, index)) : 1;
        const Index end = row * columns + std::min(columns, (part + 1) * block[1]);
        for (Index at = row * columns + part * block[1]; at < end; ++at)
          weights[at] = values[bytes[at]] * scale;
      }
    }
  };
  return {tensor.rows(), columns * kBytesOf<float>, read};
}

Tensor mask_of(const Model& model, const Tensor& tensor) {
  Tensor mask = model.tensors[tensor.factor.value()];
  mask.row_axes = tensor.row_axes;
  return mask;
}

RowSource open_masked(const Tensor& tensor, const Tensor& mask) {
  RowSource source = tensor.open();
  source.read = [stored = source, factors = mask.open(), type = tensor.type, mask](
                    Index first, Index count, std::uint8_t* out) {
    stored.read(first, count, out);
    const Bytes kept = read_rows(factors, first, count);
    visit_float(type, [&]<class T>(T /*zero*/) {
      const std::span weights(reinterpret_cast<T*>(out), count * mask.columns());
      for (Index at = 0; at < std::ssize(weights); ++at) {
        weights[at] =
            rounded_to<T>(static_cast<double>(weights[at]) * number_at(mask.type, kept, at));
      }
    });
  };
  return source;
}

}  // namespace

bool fits_factor(const Model& model, const Tensor& tensor) {
  const Coding coding = model.tensors[tensor.factor.value()].coding;
  if (coding != Coding::plain && coding != Coding::opaque_bfloat16) return false;
  return !tensor.is_quantised() || std::ranges::count(scale_block(model, tensor), 0) == 0;
}

RowSource open_weights(const Model& model, const Tensor& tensor) {
  if (tensor.is_quantised()) return open_quantised(model, tensor);
  return tensor.factor ? open_masked(tensor, mask_of(model, tensor)) : tensor.open();
}

Index decoding_row_bytes(const Model& model, const Tensor& tensor) {
  if (!is_coded(tensor)) return 0;
  const bool is_masked = !tensor.is_quantised();
  return tensor.columns() *
         (bytes_of(tensor.type) + (is_masked ? bytes_of(mask_of(model, tensor).type) : 1));
}

std::vector<std::uint8_t> stored_form(const Model& model, const Tensor& tensor, Index first_row,
                                      std::span<const std::byte> weights) {
  const Index count = std::ssize(weights) / bytes_of(tensor.weight_type());
  Bytes stored = read_rows(tensor.open(), first_row, count / tensor.columns());
  if (tensor.is_quantised()) {
    const auto* values = reinterpret_cast<const float*>(weights.data());
    // A zeroed weight is +0, as the byte 0 is in each coding. A kept -0 stays what it was.
    std::uint8_t* codes = stored.data();
    for (Index at = 0; at < count; ++at)
      codes[at] = std::bit_cast<std::uint32_t>(values[at]) == 0 ? 0 : codes[at];
    return stored;
  }
  const Tensor mask = mask_of(model, tensor);
  const Bytes kept = read_rows(mask.open(), first_row, count / tensor.columns());
  visit_float(tensor.type, [&]<class T>(T /*zero*/) {
    const auto* values = reinterpret_cast<const T*>(weights.data());
    for (Index at = 0; at < count; ++at) {
      const double factor = number_at(mask.type, kept, at);
      if (factor != 0)
        reinterpret_cast<T*>(stored.data())[at] =
            rounded_to<T>(static_cast<double>(values[at]) / factor);
    }
  });
  return stored;
}

}  // namespace gpudist::io
