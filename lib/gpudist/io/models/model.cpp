#include "gpudist/io/models/model.hpp"

#include <algorithm>

#include "gpudist/io/hdf5/hdf5_dataset.hpp"
#include "gpudist/io/matrices/matrix_source.hpp"
#include "gpudist/io/matrices/npy_header.hpp"
#include "gpudist/io/models/keras.hpp"
#include "gpudist/io/models/safetensors.hpp"
#include "gpudist/io/records/record.hpp"
#include "gpudist/io/results/stored_results.hpp"
#include "gpudist/io/scalars.hpp"

namespace gpudist::io {
namespace {

Tensor from_matrix(const MatrixSource& matrix) {
  Shape shape{matrix.rows.rows};
  if (!matrix.is_vector) shape.push_back(matrix.columns);
  return {"weights", matrix.name, shape, matrix.type, 0, [rows = matrix.rows] { return rows; }};
}

void require_row_major(bool is_column_major, const Shape& shape, const std::string& name) {
  if (!is_column_major || shape.size() <= 2) return;
  throw InputError(name, " has ", shape.size(), " axes in Fortran or MATLAB order; save it in C ",
                   "order, or as a matrix");
}

Tensor from_npy(const InputFile& file) {
  NpyHeader header = read_npy_header(file);
  require_row_major(header.is_column_major, header.shape, file.name);
  Tensor tensor{.location = file.name, .shape = header.shape};
  if (header.shape.size() > 2) header.shape = {tensor.rows(), tensor.columns()};
  Tensor matrix = from_matrix(npy_matrix(file, header, false));
  matrix.shape = tensor.shape;
  return matrix;
}

RowSource slices_of(const Hdf5Object& dataset, const Tensor& tensor) {
  if (tensor.shape.size() <= 2) return hdf5_matrix(dataset, false).rows;
  const auto read = [reader = DatasetReader(dataset)](Index first, Index count, std::uint8_t* out) {
    Slab part{Shape(reader.info().shape.size(), 0), reader.info().shape};
    part.first[0] = first;
    part.count[0] = count;
    reader.read_numbers(part, out);
  };
  return {tensor.rows(), tensor.columns() * bytes_of(tensor.type), read};
}

Tensor from_dataset(const Hdf5Object& dataset) {
  const DatasetInfo info = describe_readable(dataset);
  if (!info.type || info.shape.empty()) {
    throw InputError(dataset.name(), " is ", shape_and_type(info), "; name an array of numbers");
  }
  require_row_major(info.is_column_major, info.shape, dataset.name());
  Tensor tensor{dataset.path().substr(1), dataset.name(), info.shape, *info.type};
  tensor.open = [dataset, tensor] { return slices_of(dataset, tensor); };
  if (!info.is_column_major) tensor.hdf5_path = dataset.path();
  return tensor;
}

Tensor from_entry(const InputFile& file, const SafetensorsEntry& entry) {
  Tensor tensor{entry.name, concat(file.name, ": ", entry.name), entry.shape, *entry.type};
  const Index row_bytes = tensor.columns() * bytes_of(tensor.type);
  const auto read = [file, row_bytes, start = entry.offset](Index first, Index count,
                                                            std::uint8_t* out) {
    read_exactly(file.descriptor(), start + first * row_bytes, count * row_bytes, out, file.name);
  };
  tensor.open = [rows = RowSource{tensor.rows(), row_bytes, read}] { return rows; };
  tensor.file_offset = entry.offset;
  return tensor;
}

Tensor from_plain_file(const InputFile& file, const std::string& path) {
  if (is_mat5(file)) return from_matrix(mat5_matrix(open_record(file, path), false));
  return file.kind == FileKind::npy ? from_npy(file) : from_matrix(open_matrix(file, false));
}

Tensor as_float64(const Tensor& integers) {
  Tensor floats{integers.name, integers.location, integers.shape, ScalarType::float64,
                integers.output_axis};
  floats.open = [integers] {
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

bool is_weight(const std::optional<ScalarType>& type, const Shape& shape) {
  return type && is_float(*type) && shape.size() >= 2 && std::ranges::count(shape, 0) == 0;
}

bool is_caffe(const std::vector<Hdf5Object>& datasets) {
  const auto is_blob = [](const Hdf5Object& dataset) {
    const std::vector<std::string> parts = split(dataset.path(), '/');
    return parts.size() >= 4 && (parts[1] == "data" || parts[1] == "diff") &&
           parse_number<int>(parts.back());
  };
  return !datasets.empty() && std::ranges::all_of(datasets, is_blob);
}

void list_hdf5(const std::string& path, Model& model) {
  const Hdf5Object root(model.file);
  const Hdf5Object object = root.at(path);
  const std::optional<Hdf5Object> named = object.find("weights");
  const std::vector<Hdf5Object> datasets =
      named && named->is_dataset() ? std::vector{*named} : input_datasets(object);
  const std::optional<KerasLayout> keras = KerasLayout::recognise(root);
  model.layout = keras ? "Keras" : is_caffe(datasets) ? "Caffe" : "";
  model.is_single = object.is_dataset() || (datasets.size() == 1 && model.layout.empty());

  for (const Hdf5Object& dataset : datasets) {
    if (!model.is_single) {
      const DatasetInfo info = describe(dataset);
      // Caffe may save the gradients too.
      const bool is_state = keras ? KerasLayout::is_training_state(dataset.path())
                                  : model.layout == "Caffe" && dataset.path().starts_with("/diff/");
      if (!is_weight(info.type, info.shape) || (is_state && object.path().empty())) continue;
    }
    Tensor& tensor = model.tensors.emplace_back(from_dataset(dataset));
    if (keras) tensor.output_axis = keras->output_axis(dataset.path(), tensor.shape.size());
  }
}

}  // namespace

Model open_model(const Source& source) {
  Model model{open_input(source)};
  if (model.file.kind == FileKind::hdf5) {
    list_hdf5(source.path, model);
  } else if (model.file.kind == FileKind::safetensors) {
    for (const SafetensorsEntry& entry : read_safetensors_header(model.file)) {
      if (is_weight(entry.type, entry.shape))
        model.tensors.push_back(from_entry(model.file, entry));
    }
  } else {
    model.is_single = true;
    model.tensors = {from_plain_file(model.file, source.path)};
  }
  if (model.tensors.empty()) {
    throw InputError(source.text(), " has no floating-point tensor of two or more axes; ",
                     "'gpudist info' lists what it holds");
  }
  Tensor& first = model.tensors[0];
  if (first.columns() == 0) {
    throw InputError(first.location, " is empty: its shape is ", shape_text(first.shape),
                     "; check the step that wrote it");
  }
  if (!is_float(first.type)) first = as_float64(first);
  return model;
}

Tensor open_tensor(const Source& source) {
  InputFile file = open_input(source);
  file.table.shape_is_known = true;
  if (file.kind != FileKind::hdf5) return from_plain_file(file, source.path);
  return from_dataset(only_dataset(Hdf5Object(file).at(source.path)));
}

}  // namespace gpudist::io
