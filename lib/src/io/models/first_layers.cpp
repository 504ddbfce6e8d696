// Which layers read the model's input. One for which no source is found may do so.

#include <set>

#include "io/models/neighbours.hpp"

namespace gpudist::io {
namespace {

/// So few inputs are a picture's, unless the layer is split into groups.
bool is_narrow(const Module& layer) {
  return layer.is_convolution() && layer.inputs() <= kMostImageChannels;
}

bool has_source(const Module& layer, Layers near) {
  const bool is_in_block = has_numbered_parent(layer);
  return any_other(layer, near, [&](const Module& other) {
    if (other.weight->role == Role::head || precedes(layer, other)) return false;
    const bool is_earlier = precedes(other, layer);
    if (!is_earlier && !is_in_block) return false;
    if (other.outputs() == layer.inputs()) return true;
    if (is_narrow(layer))
      return is_earlier && (block_depth(layer) > 0 || layer.outputs() % other.outputs() == 0);
    return is_earlier || (!layer.is_convolution() && other.outputs() % layer.inputs() == 0);
  });
}

}  // namespace

void find_first_layers(Layers layers, std::span<const Tensor> tensors) {
  std::set<Index> embedding_widths;
  for (const Tensor& tensor : tensors) {
    if (tensor.role == Role::embedding) embedding_widths.insert(tensor.shape.back());
  }
  bool reads_pictures = false;
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const Module& layer = *layers[at];
    Tensor& weight = *layer.weight;
    const bool is_embedded = !layer.is_convolution() && embedding_widths.contains(layer.inputs()) &&
                             !layer.lies_in(Meaning::entry);
    const bool is_fed = is_embedded || has_source(layer, around(layers, at));
    weight.is_first_layer = layer.reads_input.value_or(!is_fed);
    if (weight.role == Role::convolution && !layer.outputs_last && layer.inputs() == 1 &&
        (is_fed || layer.is_named(Meaning::depthwise))) {
      weight.role = Role::depthwise;
      weight.input = weight.output;
    }
    reads_pictures =
        reads_pictures || (weight.is_first_layer && is_narrow(layer) && weight.shape.size() == 4);
  }
  // Once the layer that reads the picture is found, the wide ones are known to come later.
  for (const Module* layer : layers) {
    if (reads_pictures && !layer->reads_input && layer->weight->shape.size() == 4 &&
        !is_narrow(*layer) && !layer->lies_in(Meaning::entry)) {
      layer->weight->is_first_layer = false;
    }
  }
}

}  // namespace gpudist::io
