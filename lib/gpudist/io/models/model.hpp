#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpudist/core/row_source.hpp"
#include "gpudist/core/scalar_type.hpp"
#include "gpudist/io/files/input_file.hpp"
#include "gpudist/io/shape.hpp"

namespace gpudist::io {

/// An array of numbers in a file. Its *rows* are the slices along its first axis.
struct Tensor {
  std::string name;      ///< within its model: "conv1.weight", "data/conv1/0"
  std::string location;  ///< for messages
  Shape shape;
  ScalarType type = ScalarType::float32;
  int output_axis = 0;  ///< by the file's convention; a negative one counts from the end
  /// What this returns may hold a cache, so only the tensor at hand is kept open.
  std::function<RowSource()> open;

  // Where it is stored, for ModelWriter.
  std::string hdf5_path;
  Index file_offset = 0;

  Index rows() const { return shape.empty() ? 1 : shape[0]; }
  Index columns() const { return rows() == 0 ? 0 : element_count(shape, location) / rows(); }
};

/// The weights that a source names, all of a float type and none empty.
struct Model {
  InputFile file;
  std::string layout;           ///< "Keras", "Caffe", or empty
  bool is_single = false;       ///< one matrix, whose results need no name
  std::vector<Tensor> tensors;  ///< of a whole model: those with two or more axes, by name
};

/// A dataset, the dataset `weights` or the only one of a group, a .npy or CSV file, or else a whole
/// model in HDF5 or safetensors. A single matrix of integers is read as float64.
Model open_model(const Source& source);

/// A dataset, a group's only dataset, or a .npy or CSV file, in its own type. The caller checks
/// its shape.
Tensor open_tensor(const Source& source);

}  // namespace gpudist::io
