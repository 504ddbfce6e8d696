#pragma once

// The weights that a tensor stands for: its stored values, decoded, times its mask or its scales.

#include <cstddef>
#include <span>

#include "io/models/model.hpp"

namespace gpudist::io {

/// Whether it is clear which weights each value of the tensor's factor belongs to.
bool fits_factor(const Model& model, const Tensor& tensor);

/// Rows of `tensor.weight_type()`.
RowSource open_weights(const Model& model, const Tensor& tensor);

/// The memory that a row takes beside its weights, in open_weights() and stored_form().
Index decoding_row_bytes(const Model& model, const Tensor& tensor);

/// Whether the stored values are not the weights themselves.
inline bool is_coded(const Tensor& tensor) { return tensor.factor || tensor.is_quantised(); }

/// What to store for new `weights` of a coded tensor. A masked value keeps what it had. Quantised
/// weights can only be kept or zeroed.
std::vector<std::uint8_t> stored_form(const Model& model, const Tensor& tensor, Index first_row,
                                      std::span<const std::byte> weights);

}  // namespace gpudist::io
