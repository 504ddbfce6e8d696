#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/models/model.hpp"

namespace gpudist::io {

/// A copy of a model's file or folder in which tensors get new values. Everything else stays as it
/// is, since it is never decoded. Nothing shows before commit().
class ModelWriter {
 public:
  /// Every row of the tensors `replaced` must be written, and those of `amended` may be. Throws
  /// InputError unless each can be changed within its file.
  ModelWriter(const Model& model, const std::string& name,
              const std::vector<const Tensor*>& replaced,
              const std::vector<const Tensor*>& amended);
  ~ModelWriter();

  /// `weights` are whole rows, of the tensor's weight_type().
  void write(const Tensor& tensor, Index first_row, std::span<const std::byte> weights);
  /// Zeroes a companion's values for the outputs that are `silent`.
  void silence(const Companion& companion, const std::vector<bool>& silent);
  void commit();

 private:
  void store(const Tensor& tensor, Index first_row, std::span<const std::byte> values);

  struct State;
  const Model& model_;
  std::unique_ptr<State> state_;
};

}  // namespace gpudist::io
