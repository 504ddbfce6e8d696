#include "io/models/tensor.hpp"

#include <array>

namespace gpudist::io {
namespace {

Index product(const Shape& shape, Index first, Index end) {
  Index result = 1;
  for (Index axis = first; axis < std::min(end, std::ssize(shape)); ++axis) result *= shape[axis];
  return result;
}

}  // namespace

std::string_view name(Role role) {
  // clang-format off
  constexpr std::array kNames{
      "hidden linear", "convolution", "depthwise convolution", "transposed convolution",
      "embedding", "output head", "recurrent weight", "unknown",
      "normalisation", "statistic", "bias", "mask", "quantisation scale", "optimizer state",
      "no weight"};
  // clang-format on
  return kNames.at(static_cast<std::size_t>(role));
}

Index Axes::length(const Shape& shape) const { return product(shape, first, end()); }

Index Axes::stride(const Shape& shape) const { return product(shape, end(), std::ssize(shape)); }

std::string_view Tensor::type_name() const {
  if (coding == Coding::float8_e4m3) return "F8_E4M3";
  return coding == Coding::float8_e5m2 ? "F8_E5M2" : gpudist::name(type);
}

}  // namespace gpudist::io
