#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/shape.hpp"

namespace gpudist::io {

/// What a tensor is to its model.
enum class Role {
  // The weights of hidden layers.
  linear,
  convolution,
  depthwise,
  transposed,
  // Other weights.
  embedding,
  head,
  recurrent,
  unknown,
  // No weights.
  normalisation,
  statistic,
  bias,
  mask,
  scale,
  optimizer,
  other
};

constexpr bool is_hidden(Role role) { return role <= Role::transposed; }
constexpr bool is_weight(Role role) { return role <= Role::unknown; }

/// "output head".
std::string_view name(Role role);

/// Neighbouring axes that count as one, such as the heads of an attention layer and their size.
struct Axes {
  int first = 0;
  int count = 1;

  int end() const { return first + count; }
  /// An axis that the shape lacks has the length 1.
  Index length(const Shape& shape) const;
  /// In elements.
  Index stride(const Shape& shape) const;
  bool operator==(const Axes&) const = default;
};

/// How the stored bytes stand for numbers.
enum class Coding {
  plain,
  float8_e4m3,
  float8_e5m2,
  opaque_bfloat16,  ///< HDF5 knows only their size
  unreadable
};

/// Values that must be zero for an output of a layer to be silent: a bias, or a parameter of the
/// batch normalisation that follows.
struct Companion {
  std::size_t tensor = 0;  ///< its place in the model
  Index first_output = 0;  ///< the one that its first value belongs to
};

/// An array of numbers in a file. Its *rows* are the slices along its first `row_axes` axes.
struct Tensor {
  std::string name;      ///< within its model: "conv1.weight", "data/conv1/0"
  std::string location;  ///< for messages
  Shape shape;
  ScalarType type = ScalarType::float32;  ///< uint8 for an 8-bit float
  Coding coding = Coding::plain;
  int row_axes = 1;

  // Where it is stored.
  std::function<RowSource(const Tensor&)> reader;
  std::size_t file = 0;  ///< its place among the model's files
  Index file_offset = 0;
  std::string hdf5_path;

  // What it is.
  Role role = Role::unknown;
  std::string_view evidence;       ///< for the role
  std::string_view axis_evidence;  ///< empty if the axes are only a default
  Axes output{0};
  Axes input{1};
  bool is_first_layer = false;    ///< its input channels may be those of the model
  bool follows_no_layer = false;  ///< it is the mean of a batch normalisation that is no companion
  std::vector<Companion> companions;
  std::optional<std::size_t> factor;  ///< the mask or scale that its values are multiplied by

  Index rows() const { return Axes{0, row_axes}.length(shape); }
  Index columns() const { return rows() == 0 ? 0 : Axes{0, row_axes}.stride(shape); }
  Index elements() const { return rows() * columns(); }
  bool is_quantised() const { return !is_float(type); }
  /// Of the weights that it stands for.
  ScalarType weight_type() const { return is_quantised() ? ScalarType::float32 : type; }
  std::string_view type_name() const;

  /// The stored values. What this returns may hold a cache, so only the tensor at hand is kept
  /// open.
  RowSource open() const { return reader(*this); }
};

}  // namespace gpudist::io
