#pragma once

#include <optional>
#include <set>
#include <string>

#include "gpudist/io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

/// What is known of a Keras `.h5` or `.weights.h5` file. Paths count from its root.
class KerasLayout {
 public:
  /// Empty if another program wrote the file.
  static std::optional<KerasLayout> recognise(const Hdf5Object& root);

  /// Whether a dataset is state of the training, which has the weights' shapes.
  static bool is_training_state(const std::string& path);

  /// Counted from the end: -1, but -2 in a transposed convolution.
  int output_axis(const std::string& path, std::size_t rank) const;

 private:
  std::set<std::string> transposed_layers_;
};

}  // namespace gpudist::io
