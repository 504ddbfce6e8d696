#include "io/models/model_writer.hpp"

#include <algorithm>
#include <deque>
#include <optional>

#include "io/files/output_folder.hpp"
#include "io/hdf5/hdf5_output.hpp"
#include "io/models/hdf5_tensor.hpp"
#include "io/models/weights.hpp"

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
                     "run on that file, or leave it out with `exclude`");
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
  std::optional<OutputFolder> folder;
  std::deque<OutputFile> safetensors;  ///< one for each of the model's files, unless it is HDF5
  std::optional<hdf5::Output> hdf5;
};

ModelWriter::ModelWriter(const Model& model, const std::string& name,
                         const std::vector<const Tensor*>& replaced,
                         const std::vector<const Tensor*>& amended)
    : model_(model), state_(std::make_unique<State>()) {
  if (model.files[0].kind != FileKind::safetensors) {
    for (const Tensor* tensor : replaced) {
      if (!tensor->hdf5_path.empty()) continue;
      throw InputError("cannot write a changed copy of ", tensor->location,
                       ": that needs floats in ",
                       "safetensors, or in HDF5 other than MATLAB's; `out` stores the new weights");
    }
    state_->hdf5.emplace(name, model.files[0]);
    for (const Tensor* tensor : replaced) open_own_dataset(*state_->hdf5, *tensor);
    for (const Tensor* tensor : amended) open_own_dataset(*state_->hdf5, *tensor);
    return;
  }
  std::optional<OutputFolder>& folder = state_->folder;
  if (model.is_folder) {
    folder.emplace(name, std::filesystem::path(model.files[0].name).parent_path());
    for (const std::string& side_file : model.side_files) {
      if (std::filesystem::is_empty(side_file)) continue;
      OutputFile copy(folder->path_for(side_file));
      copy.copy_from(open_input({side_file, ""}));
      copy.commit();
    }
  }
  std::vector<std::map<Index, Index>> gaps(model.files.size());
  for (const Tensor* tensor : replaced)
    gaps[tensor->file][tensor->file_offset] = tensor->elements() * bytes_of(tensor->type);
  for (std::size_t place = 0; place < model.files.size(); ++place) {
    const InputFile& file = model.files[place];
    state_->safetensors.emplace_back(folder ? folder->path_for(file.name) : name)
        .copy_from(file, gaps[place]);
  }
}

ModelWriter::~ModelWriter() = default;

void ModelWriter::store(const Tensor& tensor, Index first_row, std::span<const std::byte> values) {
  const Index row_bytes = tensor.columns() * bytes_of(tensor.type);
  if (!state_->hdf5) {
    return state_->safetensors[tensor.file].write_at(
        tensor.file_offset + first_row * row_bytes,
        {reinterpret_cast<const char*>(values.data()), values.size()});
  }
  const Handle dataset = open_own_dataset(*state_->hdf5, tensor);
  transfer_rows(tensor, dataset, first_row, std::ssize(values) / row_bytes,
                [&](hid_t type, hid_t memory, hid_t stored, Index byte) {
                  state_->hdf5->check(
                      H5Dwrite(dataset.id(), type, memory, stored, H5P_DEFAULT, &values[byte]));
                });
}

void ModelWriter::write(const Tensor& tensor, Index first_row, std::span<const std::byte> weights) {
  if (!is_coded(tensor)) return store(tensor, first_row, weights);
  const std::vector<std::uint8_t> values = stored_form(model_, tensor, first_row, weights);
  store(tensor, first_row, std::as_bytes(std::span(values)));
}

void ModelWriter::silence(const Companion& companion, const std::vector<bool>& silent) {
  const Tensor& tensor = model_.tensors[companion.tensor];
  const Index width = bytes_of(tensor.type);
  std::vector<std::uint8_t> values(tensor.elements() * width);
  tensor.open().read(0, tensor.rows(), values.data());
  for (Index at = 0; at < tensor.elements(); ++at) {
    if (silent.at(companion.first_output + at)) std::fill_n(&values[at * width], width, 0);
  }
  store(tensor, 0, std::as_bytes(std::span(values)));
}

void ModelWriter::commit() {
  for (OutputFile& file : state_->safetensors) file.commit();
  if (state_->folder) state_->folder->commit();
  if (state_->hdf5) state_->hdf5->commit();
}

}  // namespace gpudist::io
