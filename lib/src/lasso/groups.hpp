#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpudist/problems/lasso.hpp"
#include "io/models/model.hpp"

namespace gpudist {

/// A value of `groups`.
struct GroupChoice {
  enum class Kind { columns, rows, channels, block, labels };

  Kind kind = Kind::columns;
  std::string text = "columns";
  Index block_rows = 0;
  Index block_columns = 0;

  static GroupChoice parse(const std::string& text);
};

/// Fills `out` with the labels of some rows of a tensor.
using LabelReader = std::function<void(Index first_row, Index rows, std::int32_t* out)>;

/// A file of labels. Each distinct label is a group, in rising order, and -1 is none.
struct LabelFile {
  io::Tensor tensor;
  std::vector<Index> labels;  ///< of the groups
  LabelReader read;           ///< gives positions in `labels`

  static LabelFile open(const Source& source);
};

/// A tensor's groups, in the order that its elements are stored in. The tensor is never turned:
/// where its groups are no blocks of the stored rows, labels are made for them.
struct TensorGroups {
  Grouping grouping;
  LabelReader labels;  ///< empty for blocks
};

/// Makes rows of all the axes before the one that is grouped by. That spares a Keras convolution
/// its labels, and makes its tiles small.
void fold_rows(io::Tensor& tensor, const GroupChoice& choice);

/// `labels` is the open file of a choice that names one.
TensorGroups group_tensor(const io::Tensor& tensor, const GroupChoice& choice,
                          const std::optional<LabelFile>& labels);

}  // namespace gpudist
