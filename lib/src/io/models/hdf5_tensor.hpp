#pragma once

// Private to io/, like hdf5_handle.hpp.

#include <functional>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_handle.hpp"
#include "io/models/tensor.hpp"

namespace gpudist::io {

/// Empty unless the dataset holds numbers. In a Keras file, two opaque bytes are a bfloat16.
std::optional<Tensor> hdf5_tensor(const Hdf5Object& dataset, const DatasetInfo& info,
                                  bool is_keras);

/// Refuses more than two axes in column-major order.
void require_row_major(bool is_column_major, const Shape& shape, const std::string& name);

/// What H5Dread and H5Dwrite need for some of a tensor's rows, which start at `byte` of the buffer.
using Transfer = std::function<void(hid_t type, hid_t memory, hid_t stored, Index byte)>;

/// Calls `transfer` for each run of these rows that is a box in the open `dataset`.
void transfer_rows(const Tensor& tensor, const hdf5::Handle& dataset, Index first_row, Index rows,
                   const Transfer& transfer);

}  // namespace gpudist::io
