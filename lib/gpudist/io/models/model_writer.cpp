#include "gpudist/io/models/model_writer.hpp"

#include <optional>

#include "gpudist/io/hdf5/hdf5_output.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;

/// Opens a dataset of the copy. Writing one whose values lie in another file would change that
/// file in place.
Handle open_own_dataset(const hdf5::Output& copy, const Tensor& tensor) {
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_elink_cb(
      access.id(), [](auto...) -> herr_t { return -1; }, nullptr);
  // Without a cache, a full disk fails the write itself, not the closing of the dataset.
  H5Pset_chunk_cache(access.id(), 1, 0, 1);
  Handle dataset(H5Dopen2(copy.root(), tensor.hdf5_path.c_str(), access.id()));
  const Handle creation(H5Dget_create_plist(dataset.id()));
  if (!dataset || H5Pget_layout(creation.id()) == H5D_VIRTUAL ||
      H5Pget_external_count(creation.id()) > 0) {
    throw InputError("cannot change ", tensor.location, ": its values lie in another file; ",
                     "run on that file, or leave it out with --select");
  }
  for (int index = 0; index < H5Pget_nfilters(creation.id()); ++index) {
    const H5Z_filter_t filter =
        H5Pget_filter2(creation.id(), index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    unsigned abilities = 0;
    H5Zget_filter_info(filter, &abilities);
    if ((abilities & H5Z_FILTER_CONFIG_ENCODE_ENABLED) == 0) {
      throw InputError("cannot change ", tensor.location, ": its HDF5 filter ", filter,
                       " cannot compress here; save the model with gzip or uncompressed");
    }
  }
  return dataset;
}

}  // namespace

struct ModelWriter::State {
  std::optional<OutputFile> safetensors;  ///< exactly one of these two is set
  std::optional<hdf5::Output> hdf5;
};

ModelWriter::ModelWriter(const Model& model, const std::string& name)
    : state_(std::make_unique<State>()) {
  if (model.file.kind == FileKind::safetensors) {
    state_->safetensors.emplace(name).copy_from(model.file);
    return;
  }
  for (const Tensor& tensor : model.tensors) {
    if (!tensor.hdf5_path.empty()) continue;
    throw InputError("cannot write a changed copy of ", tensor.location, ": that needs floats in ",
                     "safetensors, or in HDF5 other than MATLAB's; --out stores the new weights");
  }
  state_->hdf5.emplace(name, model.file);
  for (const Tensor& tensor : model.tensors) open_own_dataset(*state_->hdf5, tensor);
}

ModelWriter::~ModelWriter() = default;

void ModelWriter::write(const Tensor& tensor, Index first_row, std::span<const std::byte> values) {
  if (state_->safetensors) {
    const Index offset = tensor.file_offset + first_row * tensor.columns() * bytes_of(tensor.type);
    state_->safetensors->write_at(offset,
                                  {reinterpret_cast<const char*>(values.data()), values.size()});
  } else {
    const Handle dataset = open_own_dataset(*state_->hdf5, tensor);
    state_->hdf5->convert_rows(dataset.id(), tensor.type, first_row, values);
  }
}

void ModelWriter::commit() {
  if (state_->safetensors) state_->safetensors->commit();
  if (state_->hdf5) state_->hdf5->commit();
}

}  // namespace gpudist::io
