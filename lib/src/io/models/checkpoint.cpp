#include "io/models/checkpoint.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "io/models/network.hpp"
#include "io/models/safetensors.hpp"

namespace gpudist::io {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using WeightMap = std::map<std::string, std::string>;

constexpr std::string_view kIndexEnding = ".index.json";
constexpr Index kMostJsonBytes = 100 * kMiB;

fs::path folder_of(const std::string& file) { return fs::path(file).parent_path(); }

/// The files in a folder whose names pass the test, in order.
template <class Test>
std::vector<std::string> files_in(const fs::path& folder, Test test) {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    const fs::path name = entry.path().filename();
    if (test(name.string()) && entry.is_regular_file(ignored)) files.push_back(folder / name);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> indexes_in(const fs::path& folder) {
  return files_in(folder, [](const std::string& name) {
    return name.ends_with(kIndexEnding) && name.find(".safetensors") != std::string::npos;
  });
}

/// Empty if it cannot be read, or is too long to be a config or an index.
std::string text_of(const fs::path& file) {
  std::error_code error;
  if (fs::file_size(file, error) > kMostJsonBytes || error) return "";
  return concat(std::ifstream(file, std::ios::binary).rdbuf());
}

/// Each tensor's shard. Empty unless the text is an index.
WeightMap weight_map(const std::string& text) {
  const Json index = Json::parse(text, nullptr, false);
  const auto found = index.find("weight_map");
  if (found == index.end() || !found->is_object()) return {};
  WeightMap shards;
  for (const auto& [tensor, shard] : found->items()) {
    if (!shard.is_string()) return {};
    shards[tensor] = shard.get<std::string>();
  }
  return shards;
}

std::set<std::string> shard_names(const WeightMap& shards) {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : shards) names.insert(shard);
  return names;
}

void add_tensors(std::size_t place, Model& model) {
  const auto file = std::make_shared<const InputFile>(model.files[place]);
  const auto reader = [file](const Tensor& tensor) {
    const Index row_bytes = tensor.columns() * bytes_of(tensor.type);
    return RowSource{
        tensor.rows(), row_bytes,
        [file, row_bytes, start = tensor.file_offset](Index first, Index count, std::uint8_t* out) {
          read_exactly(file->descriptor(), start + first * row_bytes, count * row_bytes, out,
                       file->name);
        }};
  };
  const std::vector<SafetensorsEntry> entries = read_safetensors_header(*file);
  if (model.files.size() == 1) model.tensors.reserve(entries.size());
  for (const SafetensorsEntry& entry : entries) {
    Tensor tensor{entry.name, concat(file->name, ": ", entry.name), entry.shape,
                  entry.type.value_or(ScalarType::uint8)};
    if (!entry.type) tensor.coding = Coding::unreadable;
    if (entry.bytes == tensor.elements() && entry.dtype == "F8_E4M3")
      tensor.coding = Coding::float8_e4m3;
    if (entry.bytes == tensor.elements() && entry.dtype == "F8_E5M2")
      tensor.coding = Coding::float8_e5m2;
    tensor.reader = reader;
    tensor.file = place;
    tensor.file_offset = entry.offset;
    model.tensors.push_back(std::move(tensor));
  }
}

void add_shards(const InputFile& index, Model& model) {
  const WeightMap shards = weight_map(index.bytes(0, kMostJsonBytes));
  if (shards.empty()) {
    throw InputError(
        index.name,
        " has no valid weight_map; name a model's safetensors file, its index or its folder");
  }
  model.files.clear();
  for (const std::string& shard : shard_names(shards)) {
    if (shard.empty() || shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      throw InputError(index.name, " names the shard '", shard,
                       "', which is no file in its own folder; put the shards beside it");
    }
    const fs::path folder = folder_of(index.name);
    const InputFile& file = model.files.emplace_back(
        open_input({(folder.empty() && shard == "-" ? "." : folder) / shard, ""}));
    if (file.kind != FileKind::safetensors) {
      throw InputError(file.name, " is ", file.description,
                       ", but a shard must be a safetensors file; fetch the model in that format");
    }
  }
  for (std::size_t place = 0; place < model.files.size(); ++place) add_tensors(place, model);
  std::ranges::sort(model.tensors, {}, &Tensor::name);
  const auto twice = std::ranges::adjacent_find(model.tensors, {}, &Tensor::name);
  if (twice != model.tensors.end()) {
    throw InputError(twice->name, " is in both ", model.files[twice->file].name, " and ",
                     model.files[twice[1].file].name, "; fetch or save the model again");
  }
  for (const auto& [name, shard] : shards) {
    const auto found = std::ranges::lower_bound(model.tensors, name, {}, &Tensor::name);
    if (found != model.tensors.end() && found->name == name &&
        fs::path(model.files[found->file].name).filename() == shard)
      continue;
    throw InputError(index.name, " puts ", name, " in ", shard,
                     ", which lacks it; fetch or save the model again");
  }
}

}  // namespace

ModelConfig read_config_beside(const std::string& file, Model& model) {
  const std::string name = folder_of(file) / "config.json";
  ModelConfig config{text_of(name)};
  const Json settings = Json::parse(config.text, nullptr, false);
  if (!settings.is_object()) return {};
  if (!model.is_folder) model.side_files = {name};
  const auto type = settings.find("model_type");
  if (type != settings.end() && type->is_string()) config.model_type = type->get<std::string>();
  const auto quantisation = settings.find("quantization_config");
  if (quantisation == settings.end()) return config;
  const auto block = quantisation->find("weight_block_size");
  if (block == quantisation->end() || !block->is_array()) return config;
  for (const Json& side : *block)
    config.scale_block.push_back(side.is_number_integer() ? side.get<Index>() : 0);
  return config;
}

bool is_checkpoint_index(const InputFile& file) {
  return file.kind == FileKind::text && file.name.ends_with(".json") &&
         trimmed(file.bytes(0, 64)).starts_with('{');
}

std::string checkpoint_in(const std::string& folder) {
  std::vector<std::string> found = indexes_in(folder);
  if (found.empty())
    found =
        files_in(folder, [](const std::string& name) { return name.ends_with(".safetensors"); });
  if (found.size() == 1) return found[0];
  throw InputError(
      folder, " is a directory with ",
      found.empty() ? "no model in safetensors" : "several models, or shards without their index",
      "; name a file in it");
}

std::optional<std::string> index_of_shard(const std::string& file) {
  for (const std::string& index : indexes_in(folder_of(file))) {
    const std::set<std::string> shards = shard_names(weight_map(text_of(index)));
    if (shards.size() > 1 && shards.contains(fs::path(file).filename())) return index;
  }
  return std::nullopt;
}

void list_checkpoint(const Source& source, Model& model) {
  const InputFile file = model.files[0];
  const bool is_index = file.kind != FileKind::safetensors;
  if (is_index) {
    add_shards(file, model);
  } else {
    add_tensors(0, model);
  }
  model.is_folder = is_index || (!source.is_standard_stream() && file.name != source.file);
  if (model.is_folder) {
    model.side_files = files_in(folder_of(file.name), [&](const std::string& name) {
      const auto has_name = [&](const InputFile& other) {
        return fs::path(other.name).filename() == name;
      };
      return means(name, Meaning::side_file) && !has_name(file) &&
             std::ranges::none_of(model.files, has_name);
    });
    if (is_index) model.side_files.push_back(file.name);
  }
  const ModelConfig config =
      source.is_standard_stream() ? ModelConfig{} : read_config_beside(file.name, model);
  model.scale_block = config.scale_block;
  Network network{.model_type = config.model_type};
  for (Tensor& tensor : model.tensors) network.add(tensor.name, tensor);
  find_roles(network, model.tensors);
}

}  // namespace gpudist::io
