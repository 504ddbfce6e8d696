#include "tools/file_summary.hpp"

#include <algorithm>

#include "io/collections/collection.hpp"
#include "io/csv/csv_table.hpp"
#include "io/matrices/matrix_source.hpp"
#include "io/matrices/npy_header.hpp"
#include "io/models/checkpoint.hpp"
#include "io/models/model.hpp"
#include "io/models/safetensors.hpp"
#include "io/parts/part.hpp"
#include "io/points/point_collection.hpp"
#include "io/records/record.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {
namespace {

void note_result(const Hdf5Object& group, FileSummary& summary) {
  const std::optional<std::string> subcommand = group.text_attribute("subcommand");
  const std::optional<Index> version = group.integer_attribute("format_version");
  if (!subcommand || !version) return;
  summary.is_result = summary.is_result || group.path() == summary.source.path;
  const std::optional<Shard> shard = shard_of(group);
  if (shard) summary.part = {summary.source.file, group.path()};
  summary.notes.push_back(
      concat(group.path().empty() ? "It" : group.path(), " is ",
             shard ? concat("part ", shard->index, "/", shard->count, " of ") : "",
             "a result of gpudist ", *subcommand, ", format version ", *version, "."));
}

ArraySummary summarise_dataset(const std::string& file, const Hdf5Object& dataset) {
  try {
    return {{file, dataset.path()}, describe_readable(dataset)};
  } catch (const InputError&) {
    return {{file, dataset.path()}, describe(dataset), false};  // which still refuses damage
  }
}

void summarise_hdf5(FileSummary& summary) {
  const Hdf5Object root(summary.file);
  std::vector<std::string> external;
  const std::vector<Hdf5Object> datasets = root.at(summary.source.path).datasets(external);
  if (!external.empty()) summary.notes.push_back(external_text(root, external));
  for (const Hdf5Object& dataset : datasets) {
    summary.arrays.push_back(summarise_dataset(summary.source.file, dataset));
  }
  summary.has_unreadable =
      !external.empty() || !std::ranges::all_of(summary.arrays, &ArraySummary::is_stored);
  for (const std::string& path : result_paths(datasets)) note_result(root.at(path), summary);
}

void note_collection(FileSummary& summary) {
  try {
    const Collection collection = open_collection(summary.source, std::nullopt);
    if (collection.images.size() < 2) return;
    Index rows = 0;
    for (const MatrixSource& image : collection.images) rows += image.rows.rows;
    const MatrixSource& widest = collection.widest_image();
    summary.holds_images = true;
    summary.notes.push_back(
        concat("Read as ", collection.layout, ", it has ", collection.images.size(), " images and ",
               counted(rows, "descriptor"), " of ", widest.columns, " x ", name(widest.type), "."));
  } catch (const InputError& error) {
    // An HDF5 file may be many other things.
    if (summary.file.kind != FileKind::hdf5) summary.notes.emplace_back(error.what());
  }
}

DatasetInfo numbers(const Shape& shape, ScalarType type) {
  return {.shape = shape, .type = type, .type_name = std::string(name(type))};
}

void list_safetensors(const InputFile& file, FileSummary& summary) {
  for (const SafetensorsEntry& entry : read_safetensors_header(file)) {
    summary.arrays.push_back({{summary.source.file, entry.name},
                              entry.type
                                  ? numbers(entry.shape, *entry.type)
                                  : DatasetInfo{.shape = entry.shape, .type_name = entry.dtype}});
  }
}

void note_roles(const Model& model, FileSummary& summary) {
  const auto is_layer = [](const Tensor& tensor) { return tensor.role < Role::unknown; };
  summary.has_readable_weights = std::ranges::none_of(model.tensors, [](const Tensor& tensor) {
    return is_weight(tensor.role) && tensor.coding == Coding::unreadable;
  });
  const bool is_hdf5 = summary.file.kind == FileKind::hdf5;
  summary.is_model = !model.is_single && (!is_hdf5 || !model.layout.empty() ||
                                          std::ranges::any_of(model.tensors, is_layer));
  if (!summary.is_model) return;
  const std::map<std::string, std::string> texts = verdicts(model);
  for (ArraySummary& array : summary.arrays) {
    const auto found = texts.find(array.source.path.substr(is_hdf5 ? 1 : 0));
    if (found == texts.end()) continue;
    array.verdict = found->second;
    if (array.info.type_name == "opaque") array.info.type_name = name(ScalarType::bfloat16);
  }
}

void note_model(FileSummary& summary) {
  try {
    note_roles(open_model(summary.file, summary.source), summary);
  } catch (const InputError&) {
    // It is no model, or holds no weights.
  }
}

void summarise_shards(FileSummary& summary) {
  const Model model = open_model(summary.file, summary.source);
  summary.notes.push_back(concat("It is the index of a model in ",
                                 counted(std::ssize(model.files), "safetensors file"), "."));
  for (const InputFile& file : model.files) list_safetensors(file, summary);
  note_roles(model, summary);
}

void summarise_csv(FileSummary& summary) {
  InputFile file = summary.file;
  file.table.field_prefix = "";
  const CsvTable table(file);
  const std::vector<std::string>& header = table.layout().header;
  std::vector<std::string> notes;
  if (!header.empty()) notes.push_back("Header: " + join(header, ", "));
  try {
    const DataColumns data = data_columns(table);
    const MatrixSource matrix = csv_matrix(table, data, false);
    if (!data.left_out.empty()) notes.push_back("A matrix leaves out " + listed(data.left_out));
    summary.arrays.push_back(
        {summary.source, numbers({matrix.rows.rows, matrix.columns}, matrix.type)});
  } catch (const InputError& error) {
    notes.push_back(concat("It is not a matrix of numbers: ", error.what()));
    summary.arrays.push_back(
        {summary.source, {.shape = {table.rows(), table.layout().columns}, .type_name = "cells"}});
  }
  summary.notes.insert(summary.notes.begin(), notes.begin(), notes.end());
}

void summarise_variables(FileSummary& summary) {
  const auto list = [&](const Record& array, const std::string& path) {
    if (!array.matrix || array.shape.empty() || array.shape.size() > 2) return;
    summary.arrays.push_back(
        {{summary.source.file, path}, numbers(array.shape, array.matrix(false).type)});
  };
  const Record start = open_record(summary.file, summary.source.path);
  list(start, start.title.empty() || !summary.source.path.empty() ? summary.source.path
                                                                  : "/" + start.title);
  for (const std::string& variable : start.variables) list(start.at(variable), "/" + variable);
}

void note_points(FileSummary& summary) {
  std::string fault;
  for (const bool needs_uncertainty : {true, false}) {
    try {
      const std::vector<PointCollection> sides = read_points(
          summary.file, summary.source.path, {{}, needs_uncertainty, summary.source.policy});
      for (const PointCollection& side : sides) summary.notes.push_back(side.description);
      summary.holds_two_sides = sides.size() == 2;
      summary.holds_particles = sides.size() == 1 && sides[0].sets() > 1;
      if (!fault.empty()) summary.notes.push_back(fault);
      summary.holds_points = true;
      summary.needs_sigma = !needs_uncertainty;
      return;
    } catch (const InputError& error) {
      fault = error.what();
    }
  }
  // Nothing else here can say what such a file holds.
  if (is_mat5(summary.file) && summary.arrays.empty()) summary.notes.push_back(fault);
}

}  // namespace

FileSummary summarise(const Source& source) {
  FileSummary summary{source, open_model_file(source)};
  summary.advice = conversion_advice(summary.file);
  summary.is_index = is_checkpoint_index(summary.file);
  if (summary.is_index) {
    summarise_shards(summary);
    return summary;
  }
  if (summary.file.kind == FileKind::hdf5) summarise_hdf5(summary);
  if (summary.file.kind == FileKind::safetensors) list_safetensors(summary.file, summary);
  const bool may_be_model =
      summary.file.kind == FileKind::hdf5 || summary.file.kind == FileKind::safetensors;
  if (may_be_model && !summary.is_result && !summary.has_unreadable) note_model(summary);
  if (summary.file.kind == FileKind::npy) {
    const NpyHeader header = read_npy_header(summary.file);
    summary.arrays.push_back({source, numbers(header.shape, header.type)});
  }
  if (summary.file.kind == FileKind::vectors) {
    const MatrixSource matrix = vector_matrix(summary.file, false);
    summary.arrays.push_back({source, numbers({matrix.rows.rows, matrix.columns}, matrix.type)});
  }
  if (is_mat5(summary.file) || summary.file.kind == FileKind::npz) summarise_variables(summary);
  // What `fuse` writes is a collection too.
  const bool is_fused = std::ranges::any_of(summary.arrays, [](const ArraySummary& array) {
    return array.source.path.ends_with("/points");
  });
  if (!summary.is_result || is_fused) note_points(summary);
  if (summary.file.kind == FileKind::text) summarise_csv(summary);
  const bool may_hold_images =
      summary.file.kind == FileKind::hdf5 || summary.file.description == kSqliteDescription;
  if (may_hold_images && !summary.is_result && !summary.holds_points) note_collection(summary);
  return summary;
}

}  // namespace gpudist::io
