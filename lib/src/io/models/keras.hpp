#pragma once

#include <span>
#include <string>

#include "io/hdf5/hdf5_object.hpp"
#include "io/models/network.hpp"

namespace gpudist::io {

/// Whether Keras wrote this `.h5` or `.weights.h5` file.
bool is_keras(const Hdf5Object& root);

/// Adds all of the file's tensors. `config` is the text of a config.json beside it, or empty.
void add_keras_tensors(const Hdf5Object& root, const std::string& config, std::span<Tensor> tensors,
                       Network& network);

}  // namespace gpudist::io
