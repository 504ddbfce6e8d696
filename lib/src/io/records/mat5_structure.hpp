#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/records/mat5_bytes.hpp"
#include "io/shape.hpp"

namespace gpudist::io {

/// A variable, cell or field of a MAT file from before v7.3. Only its heading has been read.
struct MatArray {
  enum class Kind { numbers, cells, structs, other };

  std::shared_ptr<const MatBytes> bytes;
  std::string name;  ///< of a variable
  Kind kind = Kind::numbers;
  std::string description;  ///< for Kind::other: "a sparse matrix"
  Shape shape{0, 0};
  ScalarType type = ScalarType::float64;
  ScalarType stored_type = ScalarType::float64;  ///< MATLAB stores whole numbers in narrower types
  std::vector<std::string> fields;
  Index body = 0;  ///< where its values, cells or fields start in `bytes`
};

/// Refuses a file that is cut short, and a variable that declares more than it holds.
std::vector<MatArray> mat_variables(const InputFile& file);

/// Where each cell lies, or each field of each struct in turn. `name` is for messages.
std::vector<Index> part_offsets(const MatArray& array, const std::string& name);
MatArray part_at(const MatArray& array, Index offset, const std::string& name);

}  // namespace gpudist::io
