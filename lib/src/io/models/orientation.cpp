// Which axes of a layer's weight are its outputs.

#include <algorithm>

#include "io/models/network.hpp"

namespace gpudist::io {
namespace {

constexpr std::string_view kByBias = "the length of its bias";
constexpr std::string_view kByName = "its name";

void doubt(Module& layer, std::string_view evidence) {
  judge(*layer.weight, Role::unknown, evidence);
  layer.weight->axis_evidence = {};
}

bool is_open(const Module& layer) {
  return is_hidden(layer.weight->role) && layer.weight->axis_evidence.empty();
}

bool is_turned(const Module& layer) {
  return (layer.weight->output.first > layer.weight->input.first) != layer.outputs_last;
}

/// Keras's layers whose outputs span two axes, or whose inputs do. False for any other.
bool orient_joint_axes(Module& layer, const Tensor* bias) {
  Tensor& weight = *layer.weight;
  const Shape& shape = weight.shape;
  const int rank = static_cast<int>(shape.size());
  if (!layer.outputs_last || rank < 3) return false;
  const auto set = [&](Role role, Axes output, Axes input, std::string_view evidence) {
    weight.role = role;
    weight.output = output;
    weight.input = input;
    weight.axis_evidence = evidence;
    return true;
  };
  const Axes last_two{rank - 2, 2};
  if (bias != nullptr && bias->shape == Shape(shape.begin() + 1, shape.end())) {
    return set(Role::linear, {1, rank - 1}, {0}, "the shape of its bias");
  }
  if (rank == 3 && !layer.is_named(Meaning::convolution)) {
    if (layer.is_named(Meaning::splits_heads) && bias == nullptr)
      return set(Role::linear, {1, 2}, {0}, kByName);
    if (layer.is_named(Meaning::joins_heads)) return set(Role::linear, {2}, {0, 2}, kByName);
  }
  const bool has_bias_per_filter =
      bias != nullptr && bias->elements() == last_two.length(shape) && shape[rank - 2] > 1;
  const bool may_be_depthwise = layer.kind == nullptr && !layer.is_named(Meaning::transposed);
  if (layer.is_named(Meaning::depthwise) &&
      (bias == nullptr || bias->elements() == last_two.length(shape))) {
    return set(Role::depthwise, last_two, {rank - 2}, kByName);
  }
  return has_bias_per_filter && may_be_depthwise &&
         set(Role::depthwise, last_two, {rank - 2}, kByBias);
}

void orient_by_bias(Module& layer, Index length) {
  Tensor& weight = *layer.weight;
  const bool is_named_transposed = layer.is_convolution() && layer.is_named(Meaning::transposed);
  if (length == layer.outputs() && length == layer.inputs()) return;
  if (length == layer.inputs()) return turn(layer, kByBias);
  if (length != layer.outputs()) return doubt(layer, "its bias fits neither axis");
  // Split into groups, a transposed convolution has no axis of outputs.
  if (is_named_transposed && layer.inputs() > 1 && length % layer.inputs() == 0) {
    return doubt(layer, "its name and its bias disagree");
  }
  weight.axis_evidence = kByBias;
}

Shape window_of(const Module& layer) {
  const Shape& shape = layer.weight->shape;
  return layer.outputs_last ? Shape(shape.begin(), shape.end() - 2)
                            : Shape(shape.begin() + 2, shape.end());
}

/// The ways in which the layers of some kind have been shown to be stored.
struct Votes {
  bool straight = false;
  bool turned = false;

  bool agree() const { return straight != turned; }
};

class Precedents {
 public:
  explicit Precedents(std::span<Module* const> layers) {
    for (const Module* layer : layers) {
      if (layer->weight->axis_evidence.empty()) continue;
      for (const std::string& key :
           {twins(*layer), namesakes(*layer), siblings(*layer), likes(*layer)}) {
        (is_turned(*layer) ? votes_[key].turned : votes_[key].straight) = true;
      }
    }
  }

  Votes operator[](const std::string& key) const {
    return votes_.contains(key) ? votes_.at(key) : Votes{};
  }

  /// Layers with its window that, like it, are or are not named as GPT-2's.
  static std::string likes(const Module& layer) {
    return shape_text(window_of(layer)) + (layer.is_named(Meaning::turned) ? "T" : "");
  }
  static std::string siblings(const Module& layer) {
    return likes(layer) + " in " + layer.parent();
  }
  static std::string namesakes(const Module& layer) {
    return likes(layer) + " named " + (layer.path.empty() ? "" : layer.path.back()->stem);
  }
  /// The same layer of other blocks.
  static std::string twins(const Module& layer) {
    return likes(layer) + " as " + layer.parent(0) +
           (layer.path.empty() ? "" : layer.path.back()->text);
  }

 private:
  std::map<std::string, Votes> votes_;
};

void follow(Module& layer, bool turned, std::string_view evidence) {
  if (turned) turn(layer, evidence);
  layer.weight->axis_evidence = evidence;
}

constexpr std::string_view kByOthers = "the layers like it";
constexpr std::string_view kByDefault = "the framework's order";

void settle_matrix(Module& layer, const Precedents& precedents, const std::string& model_type) {
  const Votes likes = precedents[Precedents::likes(layer)];
  if (!layer.is_named(Meaning::turned)) {
    if (!likes.turned) return follow(layer, false, kByDefault);
  } else if (const Votes near = precedents[Precedents::siblings(layer)]; near.agree()) {
    return follow(layer, near.turned, kByOthers);
  } else if (likes.agree()) {
    return follow(layer, likes.turned, kByOthers);
  } else if (!model_type.empty() && !likes.turned) {
    return follow(layer, means(model_type, Meaning::turned_model), "config.json");
  }
  const Votes twins = precedents[Precedents::twins(layer)];
  if (twins.agree()) return follow(layer, twins.turned, kByOthers);
  doubt(layer, "it may be stored either way round");
}

void settle_convolution(Module& layer, const Module* next, const Precedents& precedents) {
  const Shape window = window_of(layer);
  if (std::ranges::count(window, 1) == std::ssize(window) &&
      !precedents[Precedents::likes(layer)].turned) {
    return follow(layer, false, kByDefault);
  }
  const Votes twins = precedents[Precedents::twins(layer)];
  if (twins.agree()) return follow(layer, twins.turned, kByOthers);
  if (next != nullptr && precedes(layer, *next) && layer.parent() == next->parent() &&
      !next->weight->axis_evidence.empty() && next->inputs() == layer.outputs() &&
      layer.inputs() != layer.outputs()) {
    return follow(layer, false, "the next layer's inputs");
  }
  // A Keras file without a config keeps no trace of a renamed layer's class.
  const bool may_be_renamed = layer.position >= 0 && !layer.is_named(Meaning::convolution);
  const Word& leaf = *layer.path.back();
  // A window of even size is the mark of a layer that changes the resolution.
  const bool is_suspect = window[0] % 2 == 0 || precedents[Precedents::namesakes(layer)].turned;
  const bool is_cleared =
      layer.lies_in(Meaning::never_transposed) && !layer.lies_in(Meaning::maybe_transposed);
  if (leaf.means(Meaning::maybe_transposed) || may_be_renamed ||
      (is_suspect && !is_cleared && layer.inputs() > 1)) {
    return doubt(layer, "it may be a transposed convolution");
  }
  follow(layer, false, kByDefault);
}

}  // namespace

void turn(Module& layer, std::string_view evidence) {
  Tensor& weight = *layer.weight;
  std::swap(weight.output, weight.input);
  weight.axis_evidence = evidence;
  if (weight.role == Role::convolution) weight.role = Role::transposed;
}

void orient(Module& layer) {
  Tensor& weight = *layer.weight;
  const Tensor* bias = layer.find(Meaning::bias);
  weight.role = weight.shape.size() == 2 ? Role::linear : Role::convolution;
  if (weight.coding == Coding::unreadable) return doubt(layer, "its values are packed");
  if (layer.path.empty()) return doubt(layer, "it has no layer's name");
  if (orient_joint_axes(layer, bias)) return;
  if (bias != nullptr && bias->shape.size() != 1) return doubt(layer, "its bias fits neither axis");
  if (bias != nullptr) orient_by_bias(layer, bias->elements());
  if (!is_open(layer)) return;
  if (layer.is_convolution() && layer.is_named(Meaning::transposed)) {
    if (layer.inputs() == 1 && !layer.outputs_last) return doubt(layer, "it may be depthwise");
    turn(layer, layer.kind != nullptr ? "its class" : kByName);
  } else if (layer.kind != nullptr) {
    weight.axis_evidence = "its class";
  } else if (layer.is_named(Meaning::widening) && layer.outputs() != layer.inputs()) {
    follow(layer, layer.outputs() < layer.inputs(), "its name and shape");
  }
}

void settle_axes(std::span<Module* const> layers, const std::string& model_type) {
  const Precedents precedents(layers);
  for (std::size_t at = 0; at < layers.size(); ++at) {
    Module* layer = layers[at];
    if (!is_open(*layer)) continue;
    if (layer->is_convolution()) {
      settle_convolution(*layer, at + 1 < layers.size() ? layers[at + 1] : nullptr, precedents);
    } else {
      settle_matrix(*layer, precedents, model_type);
    }
  }
}

}  // namespace gpudist::io
