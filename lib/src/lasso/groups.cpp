#include "lasso/groups.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "core/scalars.hpp"

namespace gpudist {
namespace {

using Kind = GroupChoice::Kind;

/// Calls `visit` with each label of some rows, which are read a few at a time.
template <class Visit>
void for_each_label(const io::Tensor& tensor, const RowSource& source, Index first_row, Index rows,
                    Visit visit) {
  const Index columns = tensor.columns();
  const Index step = divide_up(256 * kKiB, source.row_bytes);
  std::vector<std::uint8_t> block(std::min(step, rows) * source.row_bytes);
  for (Index row = first_row; row < first_row + rows; row += step) {
    const Index count = std::min(step, first_row + rows - row);
    source.read(row, count, block.data());
    for (Index at = 0; at < count * columns; ++at) {
      const auto value = static_cast<double>(value_at(tensor.type, block.data(), at));
      if (!(value >= -1 && value < 0x1p53) ||
          value != static_cast<double>(static_cast<Index>(value))) {
        throw InputError(tensor.location, ", row ", row + at / columns, ": ", shortest_text(value),
                         " is no label; use whole numbers from 0, or -1 for no group");
      }
      visit(static_cast<Index>(value));
    }
  }
}

Grouping labelled(Index count, const io::Tensor& tensor) {
  if (count <= INT32_MAX) return Grouping::labels(count);
  throw InputError(tensor.location, " would have ", count, " groups, and the limit is ", INT32_MAX,
                   "; choose larger groups");
}

/// Labels each element by a function of its place in the stored order.
template <class LabelAt>
TensorGroups labelled_by(const io::Tensor& tensor, Index count, LabelAt label_at) {
  const Index columns = tensor.columns();
  return {labelled(count, tensor), [=](Index first_row, Index rows, std::int32_t* out) {
            for (Index at = 0; at < rows * columns; ++at) {
              out[at] = static_cast<std::int32_t>(label_at(first_row * columns + at));
            }
          }};
}

/// Where each element lies along some of a tensor's axes. A vector counts as one column.
struct Axis {
  io::Axes axes;
  Index length;
  Index stride;

  Axis(const Shape& shape, io::Axes joined)
      : axes(joined), length(axes.length(shape)), stride(axes.stride(shape)) {}

  Index position(Index element) const { return element / stride % length; }
  /// The element's place along all the other axes together.
  Index rest(Index element) const {
    return element / (stride * length) * stride + element % stride;
  }
  bool is_rows_of(const io::Tensor& tensor) const { return axes == io::Axes{0, tensor.row_axes}; }
};

TensorGroups group_per_position(const io::Tensor& tensor, Axis axis) {
  if (axis.is_rows_of(tensor)) return {Grouping::rows()};
  if (axis.axes.first == tensor.row_axes) return {{Grouping::kWhole, axis.stride}};
  return labelled_by(tensor, axis.length, [axis](Index element) { return axis.position(element); });
}

/// Blocks of the matrix (output axis) x (all the rest).
TensorGroups group_by_blocks(const io::Tensor& tensor, Grouping blocks) {
  const Axis axis(tensor.shape, tensor.output);
  if (axis.is_rows_of(tensor)) return {blocks};
  const Index rest = tensor.elements() / axis.length;
  const Index height = std::min(blocks.block_rows, axis.length);
  const Index width = std::min(blocks.block_columns, rest);
  // With one row or column of blocks, turning a matrix leaves their order as it is.
  const bool is_turned =
      axis.axes.first == tensor.row_axes && axis.axes.end() == std::ssize(tensor.shape);
  if (is_turned && (height == axis.length || width == rest)) return {{width, height}};
  const Index across = divide_up(rest, width);
  return labelled_by(tensor, divide_up(axis.length, height) * across, [=](Index element) {
    return axis.position(element) / height * across + axis.rest(element) / width;
  });
}

TensorGroups group_by_file(const io::Tensor& tensor, const LabelFile& file) {
  const io::Tensor& labels = file.tensor;
  // A matrix of this shape could also be (output axis) x (the rest), in another order.
  const bool may_be_turned =
      tensor.output.first > 0 && tensor.output.length(tensor.shape) == tensor.rows();
  const bool is_flat = labels.shape.size() <= 2 && labels.rows() == tensor.rows() &&
                       labels.columns() == tensor.columns() && !may_be_turned;
  if (labels.shape != tensor.shape && !is_flat) {
    throw InputError("the labels ", labels.location, " are ", io::shape_text(labels.shape),
                     ", but ", tensor.location, " is ", io::shape_text(tensor.shape),
                     "; give one label for each weight, in the same shape");
  }
  return {labelled(std::ssize(file.labels), labels), file.read};
}

}  // namespace

GroupChoice GroupChoice::parse(const std::string& text) {
  const std::string word = lower_case(text);
  const std::string rest = text.substr(text.find(':') + 1);
  if (word == "columns") return {Kind::columns, word};
  if (word == "rows") return {Kind::rows, word};
  if (word == "channels") return {Kind::channels, word};
  if (!word.starts_with("block:")) {
    throw InputError("`groups` '", text,
                     "': expected columns, rows, channels, block:RxC or labels:SOURCE");
  }
  const std::vector<std::string> sides = split(lower_case(rest), 'x');
  const auto side = [&](std::size_t index) {
    const Index length = sides.size() == 2 ? parse_number<Index>(sides[index]).value_or(0) : 0;
    if (length < 1)
      throw InputError("`groups` '", text,
                       "': expected a block's rows and columns, as in block:4x8");
    return length;
  };
  return {Kind::block, word, side(0), side(1)};
}

LabelFile LabelFile::open(const Source& source) {
  LabelFile file{io::open_tensor(source)};
  const RowSource rows = file.tensor.open();
  const auto groups = std::make_shared<std::unordered_map<Index, std::int32_t>>();
  if (rows.row_bytes > 0) {
    for_each_label(file.tensor, rows, 0, rows.rows, [&](Index label) {
      if (groups->try_emplace(label, -1).second && label >= 0) file.labels.push_back(label);
    });
  }
  if (file.labels.empty()) {
    throw InputError(file.tensor.location, " names no group; use labels from 0");
  }
  std::ranges::sort(file.labels);
  std::int32_t next = 0;
  for (const Index label : file.labels) (*groups)[label] = next++;
  file.read = [tensor = file.tensor, rows, groups](Index first_row, Index count,
                                                   std::int32_t* out) {
    for_each_label(tensor, rows, first_row, count,
                   [&](Index label) { *out++ = groups->at(label); });
  };
  return file;
}

void fold_rows(io::Tensor& tensor, const GroupChoice& choice) {
  if (choice.kind == Kind::labels || tensor.is_quantised()) return;
  const io::Axes axes = choice.kind == Kind::channels ? tensor.input : tensor.output;
  tensor.row_axes = axes.first == 0 ? axes.count : axes.first;
}

TensorGroups group_tensor(const io::Tensor& tensor, const GroupChoice& choice,
                          const std::optional<LabelFile>& labels) {
  switch (choice.kind) {
    case Kind::rows:
      return group_per_position(tensor, {tensor.shape, tensor.output});
    case Kind::channels:
      return group_per_position(tensor, {tensor.shape, tensor.input});
    case Kind::block:
      return group_by_blocks(tensor, {choice.block_rows, choice.block_columns});
    case Kind::labels:
      return group_by_file(tensor, *labels);
    default:
      return group_by_blocks(tensor, Grouping::columns());
  }
}

}  // namespace gpudist
