#pragma once

#include <string>
#include <vector>

#include "lasso/options.hpp"

namespace gpudist {

/// A tensor of weights that the run describes.
struct Chosen {
  io::Tensor* tensor = nullptr;
  bool changes = false;  ///< whether it gets new weights
  /// Those that go with its zeroed rows in the new model.
  std::vector<io::Companion> companions;
  TensorGroups groups;
};

/// Applies `select`, `exclude` and `output_axis`. Without `select`, only hidden layers change.
std::vector<Chosen> choose_tensors(const LassoOptions& options, io::Model& model);

/// "1 embedding, 6 masks": what the run does not change, or nothing.
std::string left_alone(const io::Model& model, const std::vector<Chosen>& chosen);

}  // namespace gpudist
