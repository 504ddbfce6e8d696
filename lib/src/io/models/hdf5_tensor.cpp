#include "io/models/hdf5_tensor.hpp"

#include <algorithm>

#include "io/matrices/matrix_source.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

template <class Visit>
void for_each_slab(const Tensor& tensor, Index first_row, Index rows, Visit visit) {
  const Shape& shape = tensor.shape;
  const Index row_bytes = tensor.columns() * bytes_of(tensor.type);
  if (shape.empty()) return visit(Slab{}, 0);
  for (Index row = first_row; row < first_row + rows;) {
    // The outermost axis along which whole slices are left to take, and the rows in one of those.
    int axis = tensor.row_axes - 1;
    Index step = 1;
    const Index left = first_row + rows - row;
    for (; axis > 0 && row % (step * shape[axis]) == 0 && step * shape[axis] <= left; --axis)
      step *= shape[axis];
    Slab slab{Shape(shape.size(), 0), shape};
    Index rest = row / step;
    for (int outer = axis; outer >= 0; --outer) {
      slab.first[outer] = rest % shape[outer];
      slab.count[outer] = 1;
      rest /= shape[outer];
    }
    slab.count[axis] = std::min(shape[axis] - slab.first[axis], left / step);
    visit(slab, (row - first_row) * row_bytes);
    row += slab.count[axis] * step;
  }
}

RowSource open_rows(const Hdf5Object& dataset, const Tensor& tensor) {
  const Index row_bytes = tensor.columns() * bytes_of(tensor.type);
  const bool is_matrix = tensor.shape.size() <= 2 && !tensor.shape.empty() && tensor.row_axes == 1;
  if (is_matrix && tensor.coding == Coding::plain) return hdf5_matrix(dataset, false).rows;
  const DatasetReader reader(dataset);
  require_row_major(reader.info().is_column_major, tensor.shape, tensor.location);
  const auto read = [reader, dataset, tensor](Index first, Index count, std::uint8_t* out) {
    if (tensor.coding == Coding::plain) {
      return for_each_slab(tensor, first, count, [&](const Slab& slab, Index byte) {
        reader.read_numbers(slab, out + byte);
      });
    }
    const Handle handle = dataset.open();
    transfer_rows(tensor, handle, first, count,
                  [&](hid_t type, hid_t memory, hid_t stored, Index byte) {
                    if (H5Dread(handle.id(), type, memory, stored, H5P_DEFAULT, out + byte) < 0)
                      dataset.refuse_damaged();
                  });
  };
  return {tensor.rows(), row_bytes, read};
}

bool holds_two_opaque_bytes(const Hdf5Object& dataset) {
  const Handle type(H5Dget_type(dataset.open().id()));
  return H5Tget_class(type.id()) == H5T_OPAQUE && H5Tget_size(type.id()) == 2;
}

}  // namespace

std::optional<Tensor> hdf5_tensor(const Hdf5Object& dataset, const DatasetInfo& info,
                                  bool is_keras) {
  if (!info.type && !(is_keras && holds_two_opaque_bytes(dataset))) return std::nullopt;
  Tensor tensor{dataset.path().substr(1), dataset.name(), info.shape,
                info.type.value_or(ScalarType::bfloat16),
                info.type ? Coding::plain : Coding::opaque_bfloat16};
  tensor.reader = [dataset](const Tensor& self) { return open_rows(dataset, self); };
  if (!info.is_column_major) tensor.hdf5_path = dataset.path();
  return tensor;
}

void require_row_major(bool is_column_major, const Shape& shape, const std::string& name) {
  if (!is_column_major || shape.size() <= 2) return;
  throw InputError(name, " has ", shape.size(), " axes in Fortran or MATLAB order; save it in C ",
                   "order, or as a matrix");
}

void transfer_rows(const Tensor& tensor, const Handle& dataset, Index first_row, Index rows,
                   const Transfer& transfer) {
  const Handle type = tensor.coding == Coding::opaque_bfloat16 ? Handle(H5Dget_type(dataset.id()))
                                                               : hdf5::memory_type(tensor.type);
  const Handle stored(H5Dget_space(dataset.id()));
  for_each_slab(tensor, first_row, rows, [&](const Slab& slab, Index byte) {
    const std::vector<hsize_t> first(slab.first.begin(), slab.first.end());
    const std::vector<hsize_t> count(slab.count.begin(), slab.count.end());
    const Handle memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    if (!count.empty())
      H5Sselect_hyperslab(stored.id(), H5S_SELECT_SET, first.data(), nullptr, count.data(),
                          nullptr);
    transfer(type.id(), memory.id(), stored.id(), byte);
  });
}

}  // namespace gpudist::io
