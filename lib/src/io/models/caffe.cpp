#include "io/models/network.hpp"

#include <algorithm>
#include <utility>

namespace gpudist::io {
namespace {

using Names = std::vector<std::string>;

Names blob_names(const Module& layer) {
  const std::vector<Attribute>& blobs = layer.parameters;
  if (blobs[0].tensor->shape.size() >= 2) {
    if (blobs.size() > 2) return {"weight_ih", "bias", "weight_hh"};
    return {"weight", "bias"};
  }
  if (blobs.size() == 3) return {"running_mean", "running_var", "num_batches_tracked"};
  return {"gamma", "beta"};
}

/// The name of a layer without the words that tell a BatchNorm from its Scale.
Names rest_of(const Module& layer, Network& network) {
  Names rest;
  for (const Word* word : layer.path) {
    std::ranges::copy_if(word->tokens, std::back_inserter(rest), [&](const std::string& token) {
      return !network.words[token].means(Meaning::norm_word);
    });
  }
  return rest;
}

}  // namespace

bool is_caffe(std::span<const Tensor> tensors) {
  return !tensors.empty() && std::ranges::all_of(tensors, [](const Tensor& tensor) {
    const Names parts = split(tensor.name, '/');
    return parts.size() >= 3 && (parts[0] == "data" || parts[0] == "diff") &&
           parse_number<int>(parts.back());
  });
}

void add_caffe_tensors(std::span<Tensor> tensors, Network& network) {
  constexpr std::string_view kData = "data/";
  for (Tensor& tensor : tensors) {
    if (tensor.name.starts_with(kData)) {
      network.add(tensor.name.substr(kData.size()), tensor);
    } else {
      judge(tensor, Role::optimizer, "it is a gradient");
    }
  }
  std::map<Names, Module*> batch_norms;
  for (auto& [name, layer] : network.modules) {
    const Names names = blob_names(layer);
    for (std::size_t at = 0; at < std::min(names.size(), layer.parameters.size()); ++at) {
      layer.parameters[at].word = &network.words[names[at]];
    }
    if (layer.find(Meaning::mean) != nullptr) batch_norms[rest_of(layer, network)] = &layer;
  }
  // A batch normalisation is two layers: BatchNorm has the statistics, and Scale the parameters.
  for (auto& [name, layer] : network.modules) {
    const auto norm = batch_norms.find(rest_of(layer, network));
    if (norm == batch_norms.end() || norm->second == &layer || layer.find(Meaning::gain) == nullptr)
      continue;
    std::ranges::copy(std::exchange(layer.parameters, {}),
                      std::back_inserter(norm->second->parameters));
  }
}

}  // namespace gpudist::io
