#include "io/models/network.hpp"

#include <algorithm>

#include "io/hdf5/hdf5_handle.hpp"
#include "io/models/keras_graph.hpp"

namespace gpudist::io {
namespace {

using hdf5::Handle;
using Names = std::vector<std::string>;

bool has_group(const Hdf5Object& root, const std::string& path) {
  const std::optional<Hdf5Object> found = root.find(path);
  return found && !found->is_dataset();
}

/// The layers of an `.h5` file, each after those that feed it.
Names listed_layers(const Hdf5Object& group) {
  const Handle attribute(H5Aopen(group.open().id(), "layer_names", H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute.id()));
  if (H5Tget_class(type.id()) != H5T_STRING) return {};
  const Index count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute.id())).id());
  if (count <= 0 || count > kMiB) return {};
  return hdf5::read_strings(type, count, [&](void* out) {
    if (H5Aread(attribute.id(), type.id(), out) < 0) group.refuse_damaged();
  });
}

/// A layer's group holds its variables under their full names, so `dense/model/dense` is `dense`.
std::string without_scope(const std::string& folder) {
  const std::string top = folder.substr(0, folder.find('/'));
  const std::size_t again = (folder + "/").rfind("/" + top + "/");
  return again == std::string::npos ? folder : folder.substr(again + 1);
}

/// What the variables 0, 1, ... of a layer in a `.weights.h5` file are, as far as that is known.
Names variable_names(const Module& layer, const std::vector<Tensor*>& variables) {
  const std::size_t count = variables.size();
  const auto rank = [&](std::size_t at) { return at < count ? variables[at]->shape.size() : 0; };
  const auto is_like_first = [&](const Tensor* other) {
    return other->shape == variables[0]->shape;
  };
  if (rank(0) == 1 && count >= 2 && count <= 4 && std::ranges::all_of(variables, is_like_first) &&
      (count == 4 || layer.is_named(Meaning::batch_normalisation))) {
    // Three leave open which is missing. Zeroing the first and the mean silences it either way.
    const Names all{"gamma", "beta", "moving_mean", "moving_variance"};
    return {all.end() - static_cast<Index>(count), all.end()};
  }
  if (layer.is_named(Meaning::normalisation)) return Names(count, "gamma");
  if (rank(0) < 2) return {};
  if (variables[0]->is_quantised()) {
    Names names(count, "kernel_scale");
    names[0] = "qweight";
    return names;
  }
  if (layer.is_named(Meaning::recurrent)) return {"kernel", "recurrent_kernel", "bias"};
  if (rank(0) >= 3 && rank(1) == rank(0)) return {"depthwise_kernel", "pointwise_kernel", "bias"};
  if (count == 1 && layer.is_named(Meaning::embedding)) return {"embeddings"};
  const bool is_named = layer.is_named(Meaning::linear) || layer.is_named(Meaning::convolution);
  const bool has_its_shapes = count == 2 ? rank(1) < rank(0) : rank(0) > 3;
  return count <= 2 && (is_named || (has_its_shapes && layer.kind == nullptr))
             ? Names{"kernel", "bias"}
             : Names{};
}

void name_variables(Module& layer, Network& network) {
  std::ranges::sort(layer.parameters, {},
                    [](const Attribute& variable) { return variable.word->numbers; });
  std::vector<Tensor*> variables;
  for (const Attribute& variable : layer.parameters) variables.push_back(variable.tensor);
  const Names names = variable_names(layer, variables);
  for (std::size_t at = 0; at < std::min(names.size(), variables.size()); ++at) {
    layer.parameters[at].word = &network.words[names[at]];
  }
}

/// A separable convolution is two layers.
void split_separable(Module& layer, Network& network) {
  const auto named = [&](const char* text) {
    return std::ranges::find(layer.parameters, &network.words[text], &Attribute::word);
  };
  const auto depthwise = named("depthwise_kernel");
  const auto pointwise = named("pointwise_kernel");
  if (depthwise == layer.parameters.end()) return;
  depthwise->word = &network.words["kernel"];
  if (pointwise == layer.parameters.end()) {
    layer.kind = &network.words["depthwise_conv"];
    return;
  }
  pointwise->word = depthwise->word;
  Module& first = network.module(layer.name + "/depthwise");
  first.kind = &network.words["depthwise_conv"];
  first.position = layer.position;
  first.parameters = {*depthwise};
  first.outputs_last = true;
  first.reads_input = layer.reads_input;
  layer.kind = &network.words["conv"];
  layer.parameters.erase(depthwise);
}

void add_tensor(const Hdf5Object& root, bool by_class, Tensor& tensor, Network& network) {
  const std::size_t start = tensor.name.rfind('/') + 1;
  std::string folder = tensor.name.substr(0, std::max<std::size_t>(start, 1) - 1);
  const std::string variable = tensor.name.substr(start, tensor.name.find(':', start) - start);
  constexpr std::string_view kWeights = "model_weights/";
  constexpr std::string_view kVariables = "/vars";
  const bool has_variables = by_class && folder.ends_with(kVariables);
  if (has_variables) folder.resize(folder.size() - kVariables.size());
  if (folder.starts_with(kWeights)) folder.erase(0, kWeights.size());
  Module& layer = network.module(by_class ? folder : without_scope(folder));
  if (has_variables && layer.parameters.empty()) {
    layer.label = network.path_of(root.at(folder + "/vars").text_attribute("name").value_or(""));
    const std::size_t parts = layer.path.size();
    if (parts >= 2 && layer.path[parts - 2]->text == "layers") layer.kind = layer.path.back();
  }
  layer.outputs_last = true;
  layer.parameters.push_back({&network.words[variable], &tensor});
}

/// Without a graph, notes the order of the layers and whether any merges branches.
void note_order(const Hdf5Object& root, bool by_class, Network& network) {
  Names layers;
  if (by_class) {
    for (const char* kind : {"add", "concatenate", "multiply", "average", "subtract"}) {
      if (has_group(root, concat("layers/", kind))) layers.emplace_back(kind);
    }
  } else {
    layers = listed_layers(root.find("model_weights").value_or(root));
  }
  network.is_keras_chain = std::ranges::none_of(
      layers, [&](const std::string& name) { return network.words[name].means(Meaning::merge); });
  for (Index position = 0; position < std::ssize(layers) && !by_class; ++position) {
    const std::string& name = layers[position];
    if (network.modules.contains(name)) network.modules[name].position = position;
    for (auto inner = network.modules.lower_bound(name + "/");
         inner != network.modules.end() && inner->first.starts_with(name + "/"); ++inner) {
      inner->second.position = position;
    }
  }
}

}  // namespace

bool is_keras(const Hdf5Object& root) {
  // A .weights.h5 file has no version, but a group `vars` for each layer and for the model itself.
  return root.text_attribute("keras_version") || has_group(root, "model_weights") ||
         has_group(root, "vars") || !listed_layers(root).empty();
}

void add_keras_tensors(const Hdf5Object& root, const std::string& config, std::span<Tensor> tensors,
                       Network& network) {
  const bool by_class = has_group(root, "vars");
  for (Tensor& tensor : tensors) add_tensor(root, by_class, tensor, network);
  KerasGraph graph(root.text_attribute("model_config").value_or(config), by_class);
  const bool has_graph = graph.name_classes(network);
  if (!has_graph) note_order(root, by_class, network);
  const std::vector<Module*> layers = network.in_order();
  for (Module* layer : layers) {
    if (by_class) name_variables(*layer, network);
  }
  if (has_graph) graph.connect(network);
  for (Module* layer : layers) split_separable(*layer, network);
}

}  // namespace gpudist::io
