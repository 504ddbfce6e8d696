#include "io/models/model.hpp"

#include <algorithm>
#include <filesystem>

#include "core/scalars.hpp"
#include "io/matrices/matrix_source.hpp"
#include "io/matrices/npy_header.hpp"
#include "io/models/checkpoint.hpp"
#include "io/models/hdf5_tensor.hpp"
#include "io/models/network.hpp"
#include "io/models/weights.hpp"
#include "io/records/record.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {
namespace {

Tensor from_matrix(const MatrixSource& matrix) {
  Shape shape{matrix.rows.rows};
  if (!matrix.is_vector) shape.push_back(matrix.columns);
  Tensor tensor{"weights", matrix.name, shape, matrix.type};
  tensor.reader = [rows = matrix.rows](const Tensor& /*self*/) { return rows; };
  return tensor;
}

Tensor from_npy(const InputFile& file) {
  NpyHeader header = read_npy_header(file);
  require_row_major(header.is_column_major, header.shape, file.name);
  Tensor tensor{.location = file.name, .shape = header.shape};
  element_count(header.shape, file.name);
  if (header.shape.size() > 2) header.shape = {tensor.rows(), tensor.columns()};
  Tensor matrix = from_matrix(npy_matrix(file, header, false));
  matrix.shape = tensor.shape;
  return matrix;
}

Tensor from_dataset(const Hdf5Object& dataset, bool is_keras = false) {
  const DatasetInfo info = describe_readable(dataset);
  const std::optional<Tensor> tensor = hdf5_tensor(dataset, info, is_keras);
  if (!tensor || info.shape.empty()) {
    throw InputError(dataset.name(), " is ", shape_and_type(info), "; name an array of numbers");
  }
  require_row_major(info.is_column_major, info.shape, dataset.name());
  return *tensor;
}

Tensor from_plain_file(const InputFile& file, const std::string& path) {
  if (file.arrays.size() == 1 && file.arrays[0].shape.size() > 2) {
    Array array = file.arrays[0];
    const Shape shape = std::exchange(array.shape, {array.rows(), array.columns()});
    Tensor tensor = from_matrix(memory_matrix(file, array, false));
    tensor.shape = shape;
    return tensor;
  }

  return file.kind == FileKind::npy ? from_npy(file) : from_matrix(open_matrix(file, path, false));
}

Tensor as_float64(const Tensor& integers) {
  Tensor floats = integers;
  floats.type = ScalarType::float64;
  floats.hdf5_path.clear();
  floats.reader = [integers](const Tensor& /*self*/) {
    const Index columns = integers.columns();
    const auto read = [source = integers.open(), type = integers.type, columns](
                          Index first, Index count, std::uint8_t* out) {
      source.read(first, count, out);
      // From the back, so that no integer is overwritten before it is read.
      for (Index at = count * columns - 1; at >= 0; --at) {
        const auto value = static_cast<double>(value_at(type, out, at));
        std::memcpy(out + at * kBytesOf<double>, &value, sizeof value);
      }
    };
    return RowSource{integers.rows(), columns * kBytesOf<double>, read};
  };
  return floats;
}

void make_single(const Tensor& tensor, Model& model) {
  if (tensor.columns() == 0) {
    throw InputError(tensor.location, " is empty: its shape is ", shape_text(tensor.shape),
                     "; check the step that wrote it");
  }
  model.is_single = true;
  model.tensors = {tensor.is_quantised() ? as_float64(tensor) : tensor};
}

bool is_float_matrix(const Tensor& tensor) {
  return !tensor.is_quantised() && tensor.shape.size() >= 2;
}

std::vector<Tensor> tensors_of(const std::vector<Hdf5Object>& datasets, bool is_keras) {
  std::vector<Tensor> tensors;
  tensors.reserve(datasets.size());
  for (const Hdf5Object& dataset : datasets) {
    if (std::optional<Tensor> tensor = hdf5_tensor(dataset, describe(dataset), is_keras))
      tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

std::vector<Hdf5Object> without_labels(std::vector<Hdf5Object> datasets, const Hdf5Object& root,
                                       const std::optional<Source>& labels) {
  std::error_code ignored;
  if (!labels || datasets.size() < 2 ||
      !std::filesystem::equivalent(labels->file, root.file_name(), ignored))
    return datasets;
  const std::string path = only_dataset(root.at(labels->path)).path();
  std::erase_if(datasets, [&](const Hdf5Object& dataset) { return dataset.path() == path; });
  return datasets;
}

/// The dataset that a group of no known layout stands for, if it is no model.
std::optional<Hdf5Object> sole_weights(const Hdf5Object& group,
                                       const std::vector<Hdf5Object>& datasets,
                                       const std::vector<Tensor>& tensors) {
  if (datasets.size() == 1) return datasets[0];
  std::optional<Hdf5Object> named = group.find("weights");
  if (!named || !named->is_dataset()) return std::nullopt;
  const bool is_result = group.text_attribute("subcommand") == "lasso";
  const auto is_other = [&](const Tensor& tensor) {
    return is_float_matrix(tensor) && "/" + tensor.name != named->path();
  };
  return is_result || std::ranges::none_of(tensors, is_other) ? named : std::nullopt;
}

std::optional<Tensor> from_frame(const InputFile& file, const std::string& path) {
  if (file.kind != FileKind::hdf5) return std::nullopt;
  const std::optional<Hdf5Object> frame = find_frame(Hdf5Object(file).at(path));
  if (!frame) return std::nullopt;
  return from_matrix(frame_matrix(*frame, file.table, false));
}

void list_hdf5(const std::string& path, const std::optional<Source>& labels, Model& model) {
  const Hdf5Object root(model.files[0]);
  const Hdf5Object object = root.at(path);
  // What a Keras layer is shows only in its whole model.
  const bool has_keras_layout = is_keras(root);
  const std::vector<Hdf5Object> datasets =
      without_labels(input_datasets(has_keras_layout ? root : object), root, labels);
  model.tensors = tensors_of(datasets, has_keras_layout);
  model.layout = has_keras_layout ? "Keras" : is_caffe(model.tensors) ? "Caffe" : "";
  std::optional<Hdf5Object> single = object.is_dataset() ? std::optional(object) : std::nullopt;
  if (model.layout.empty()) single = sole_weights(object, datasets, model.tensors);
  if (single && !has_keras_layout) return make_single(from_dataset(*single), model);

  Network network;
  const ModelConfig config = read_config_beside(root.file_name(), model);
  network.model_type = config.model_type;
  if (has_keras_layout) {
    add_keras_tensors(root, config.text, model.tensors, network);
  } else if (model.layout == "Caffe") {
    add_caffe_tensors(model.tensors, network);
  } else {
    for (Tensor& tensor : model.tensors) network.add(tensor.name, tensor);
  }
  find_roles(network, model.tensors);
  if (single) {
    Tensor tensor = from_dataset(*single, true);
    const auto judged = std::ranges::find(model.tensors, tensor.name, &Tensor::name);
    if (judged != model.tensors.end())
      std::tie(tensor.output, tensor.input) = std::tie(judged->output, judged->input);
    return make_single(tensor, model);
  }
  for (Tensor& tensor : model.tensors) {
    if (!is_weight(tensor.role)) continue;
    if (!("/" + tensor.name).starts_with(object.path() + "/")) {
      judge(tensor, Role::other, "it lies outside the group");
    } else {
      // Refuses, before any work, what cannot be read.
      from_dataset(root.at(tensor.name), has_keras_layout);
    }
  }
}

}  // namespace

InputFile open_model_file(const Source& source) {
  std::error_code ignored;
  const bool is_folder =
      !source.is_standard_stream() && std::filesystem::is_directory(source.file, ignored);
  Source named = source;
  if (is_folder) named.file = checkpoint_in(source.file);
  return open_input(named);
}

Model open_model(const InputFile& file, const Source& source, const std::optional<Source>& labels) {
  Model model{source.is_standard_stream() ? file.name : source.text(), {file}};
  const std::optional<Tensor> frame = from_frame(file, source.path);
  const bool is_table = frame || (file.kind == FileKind::text && !is_checkpoint_index(file));
  if (!is_table) source.table.refuse_for(file.name);
  if (frame) {
    make_single(*frame, model);
  } else if (file.kind == FileKind::hdf5) {
    list_hdf5(source.path, labels, model);
  } else if (file.kind == FileKind::safetensors || is_checkpoint_index(file)) {
    if (!source.path.empty())
      throw InputError(file.name, " is ", file.description, "; name its tensors with `select`");
    list_checkpoint(source, model);
  } else if (const std::optional<std::string> advice = conversion_advice(file)) {
    throw InputError(*advice);
  } else {
    make_single(from_plain_file(file, source.path), model);
  }
  for (Tensor& tensor : model.tensors) {
    if (tensor.factor && !fits_factor(model, tensor)) tensor.coding = Coding::unreadable;
  }
  if (std::ranges::none_of(model.tensors, is_weight, &Tensor::role)) {
    throw InputError(source.text(),
                     " has no floating-point tensor of two or more axes that is a weight; ",
                     "`info()` lists what it holds");
  }
  return model;
}

Tensor open_tensor(const Source& source) {
  InputFile file = open_input(source);
  file.table.shape_is_known = true;
  if (file.kind != FileKind::hdf5) return from_plain_file(file, source.path);
  if (const std::optional<Tensor> frame = from_frame(file, source.path)) return *frame;
  return from_dataset(only_dataset(Hdf5Object(file).at(source.path)));
}

}  // namespace gpudist::io
