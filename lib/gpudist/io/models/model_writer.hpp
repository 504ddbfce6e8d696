#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "gpudist/io/models/model.hpp"

namespace gpudist::io {

/// A copy of a model's file in which tensors get new values. Everything else stays as it is, since
/// it is never decoded. Nothing shows before commit().
class ModelWriter {
 public:
  /// Throws InputError unless each of the model's tensors can be replaced within its file.
  ModelWriter(const Model& model, const std::string& name);
  ~ModelWriter();

  /// `values` are whole rows, of the tensor's type.
  void write(const Tensor& tensor, Index first_row, std::span<const std::byte> values);
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpudist::io
