
#include "io/models/network.hpp"

namespace gpudist::io {
namespace {

std::vector<std::uint8_t> row_of(const Tensor& tensor, Index row) {
  const RowSource source = tensor.open();
  std::vector<std::uint8_t> bytes(source.row_bytes);
  source.read(row, 1, bytes.data());
  return bytes;
}

/// A layer that repeats an embedding is tied to it, whatever its name.
void find_tied(std::span<Module* const> layers, std::span<const Tensor> tensors) {
  constexpr std::size_t kMostCompared = 8;
  constexpr Index kLongestRow = 64 * kKiB;
  std::map<Shape, std::vector<const Tensor*>> embeddings;
  for (const Tensor& tensor : tensors) {
    if (tensor.role != Role::embedding || tensor.coding == Coding::unreadable ||
        tensor.columns() > kLongestRow)
      continue;
    if (embeddings[tensor.shape].size() < kMostCompared)
      embeddings[tensor.shape].push_back(&tensor);
  }
  for (const Module* layer : layers) {
    Tensor& weight = *layer->weight;
    if (weight.coding == Coding::unreadable || !embeddings.contains(weight.shape)) continue;
    for (const Tensor* embedding : embeddings[weight.shape]) {
      const auto repeats = [&](Index row) {
        return row_of(weight, row) == row_of(*embedding, row);
      };
      if (repeats(0) && repeats(weight.rows() / 2) && repeats(weight.rows() - 1)) {
        judge(weight, Role::head, "it repeats an embedding");
      }
    }
  }
}

void find_companions(const Module& layer, const Network& network, std::span<Tensor> tensors) {
  const auto add = [&](const Tensor* tensor, Index first_output = 0) {
    if (tensor == nullptr || tensor->is_quantised() || tensor->elements() == 0) return;
    layer.weight->companions.push_back(
        {static_cast<std::size_t>(tensor - tensors.data()), first_output});
  };
  add(layer.find(Meaning::bias));
  if (const Module* norm = layer.batch_norm) {
    norm->find(Meaning::mean)->follows_no_layer = false;
    const Tensor* gain = norm->find(Meaning::weight);
    if (gain == nullptr) gain = norm->find(Meaning::gain);
    // With no gain to silence it, the mean that it takes off would come out.
    add(gain != nullptr ? gain : norm->find(Meaning::mean));
    add(norm->find(Meaning::bias));
    add(norm->find(Meaning::shift));
  }
  // BEiT, EVA and Swin V2 keep the bias of `attn.qkv` in `attn`, in thirds.
  const auto parent = network.modules.find(layer.name.substr(0, layer.name.find_last_of("./")));
  if (parent == network.modules.end() || layer.path.empty() || layer.path.back()->stem != "qkv")
    return;
  Index first = 0;
  for (const Meaning part : {Meaning::query_bias, Meaning::key_bias, Meaning::value_bias}) {
    const Tensor* bias = parent->second.find(part);
    if (bias != nullptr && 3 * bias->elements() == layer.outputs()) add(bias, first);
    first += layer.outputs() / 3;
  }
}

}  // namespace

void find_roles(Network& network, std::span<Tensor> tensors) {
  const std::vector<Module*> order = network.in_order();
  std::vector<Module*> layers;
  for (Module* module : order) {
    judge_parameters(*module, tensors);
    if (module->weight == nullptr) continue;
    orient(*module);
    layers.push_back(module);
  }
  pair_batch_norms(order, network.is_keras_chain);
  settle_axes(layers, network.model_type);
  find_heads(order);
  find_first_layers(layers, tensors);
  find_tied(layers, tensors);
  for (const Module* norm : order) {
    if (norm->normalised() > 0) norm->find(Meaning::mean)->follows_no_layer = true;
  }
  for (const Module* layer : layers) find_companions(*layer, network, tensors);
}

}  // namespace gpudist::io
