#pragma once

#include <span>

#include "io/models/network.hpp"

namespace gpudist::io {

/// Whether these are the blobs of a Caffe model: `data/<layer>/<number>`.
bool is_caffe(std::span<const Tensor> tensors);

void add_caffe_tensors(std::span<Tensor> tensors, Network& network);

}  // namespace gpudist::io
