#pragma once

// Models in safetensors as they are published: one file, or shards with an index, and a config.

#include <optional>
#include <string>

#include "io/models/model.hpp"

namespace gpudist::io {

/// What a config.json says. All is empty if there is none.
struct ModelConfig {
  std::string text;
  std::string model_type;
  Shape scale_block;
};

/// Makes the config.json in the folder of `file` one of the model's side files.
ModelConfig read_config_beside(const std::string& file, Model& model);

bool is_checkpoint_index(const InputFile& file);

/// The folder's only index, or else its only safetensors file.
std::string checkpoint_in(const std::string& folder);

/// The index in the same folder that lists `file` as one of several shards.
std::optional<std::string> index_of_shard(const std::string& file);

/// Fills a model whose only file is a safetensors file or an index.
void list_checkpoint(const Source& source, Model& model);

}  // namespace gpudist::io
