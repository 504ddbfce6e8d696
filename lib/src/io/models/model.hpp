#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"
#include "io/models/tensor.hpp"

namespace gpudist::io {

/// The tensors that a source names, each with its role. At least one is a weight.
struct Model {
  std::string name;              ///< for messages
  std::vector<InputFile> files;  ///< that hold the tensors
  bool is_folder = false;        ///< it was named by its folder or its index
  /// Its config.json, and of a folder its index and what else a framework loads from there.
  std::vector<std::string> side_files;
  std::string layout;           ///< "Keras", "Caffe", or empty
  bool is_single = false;       ///< one matrix, whose results need no name
  std::vector<Tensor> tensors;  ///< by name
  Shape scale_block;            ///< the weights that share a scale, if config.json says
};

/// Like open_input(), but a folder stands for the index or the safetensors file in it.
InputFile open_model_file(const Source& source);

/// A dataset, a group's only one, a .npy file, a table, or else a whole model in HDF5 or
/// safetensors. A single matrix of integers is read as float64. `labels` is no part of the model.
Model open_model(const InputFile& file, const Source& source,
                 const std::optional<Source>& labels = {});

/// A dataset, a group's only dataset, a .npy file or a table, in its own type. The caller checks
/// its shape.
Tensor open_tensor(const Source& source);

/// For a model in a format that is not read: what it is, and a command that converts it.
std::optional<std::string> conversion_advice(const InputFile& file);

/// By each tensor's name, in words: its role, its output axis, and what showed them.
std::map<std::string, std::string> verdicts(const Model& model);

}  // namespace gpudist::io
