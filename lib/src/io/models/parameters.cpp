// What a module's own names and shapes show.

#include <algorithm>

#include "io/models/network.hpp"

namespace gpudist::io {
namespace {

constexpr std::string_view kByName = "its name";

bool is_table(const Tensor& tensor) { return tensor.shape.size() >= 2 && tensor.elements() > 0; }

/// As GPT-2's `attn.bias`, of 1 x 1 x positions x positions.
bool is_causal_mask(const Shape& shape) {
  return shape.size() == 4 && shape[0] * shape[1] == 1 && shape[2] == shape[3];
}

bool is_normalisation(const Module& module) {
  if (module.find(Meaning::mean) != nullptr) return true;
  const Tensor* weight = module.find(Meaning::weight);
  if (weight == nullptr) return module.is_named(Meaning::normalisation);
  // Some normalise over several axes. Their shift has the weight's shape, as no bias has.
  const Tensor* bias = module.find(Meaning::bias);
  if (bias != nullptr) return bias->shape == weight->shape;
  return weight->shape.size() <= 3 && module.is_named(Meaning::normalisation) &&
         !module.is_named(Meaning::linear) && !module.is_named(Meaning::convolution);
}

/// False unless the name of the parameter, or of its module, shows that it is no weight.
bool judge_non_weight(const Module& module, const Word& word, Tensor& tensor) {
  using enum Meaning;
  const auto is = [&](Role role, std::string_view evidence = kByName) {
    judge(tensor, role, evidence);
    return true;
  };
  if (word.means(optimizer_state) || module.lies_in(optimizer)) return is(Role::optimizer);
  if (word.means(mask)) return is(Role::mask);
  if (word.means(mean) || word.means(statistic)) return is(Role::statistic);
  if (word.means(gain)) return is(Role::normalisation);
  const bool is_parameter = word.means(weight) || word.means(bias) || word.means(shift);
  if ((is_parameter || word.means(scale)) && is_normalisation(module)) {
    return is(Role::normalisation, module.find(mean) != nullptr     ? "the statistics beside it"
                                   : module.is_named(normalisation) ? kByName
                                                                    : "the shape of its bias");
  }
  if (word.means(scale) || word.means(activation_scale) || word.means(packing)) {
    return is(Role::scale);
  }
  if (word.means(bias) && is_causal_mask(tensor.shape)) return is(Role::mask, "its shape");
  const auto names_bias = [](const std::string& token) { return token == "bias"; };
  if (std::ranges::any_of(word.tokens, names_bias) && !word.means(embedding)) return is(Role::bias);
  return tensor.type == ScalarType::boolean && is(Role::mask, "its type");
}

void judge_parameter(Module& module, const Word& word, Tensor& tensor) {
  using enum Meaning;
  if (module.outputs_last || word.means(kernel)) {
    const int rank = static_cast<int>(tensor.shape.size());
    if (rank >= 2)
      std::tie(tensor.output, tensor.input) = std::pair(Axes{rank - 1}, Axes{rank - 2});
  }
  if (judge_non_weight(module, word, tensor)) return;
  if (!is_table(tensor)) return judge(tensor, Role::other, "its shape");
  const bool is_main = word.means(weight) || word.means(kernel) || word.means(packed_weight);
  if (word.means(packed_weight)) tensor.coding = Coding::unreadable;
  if (tensor.is_quantised() && !is_main &&
      (tensor.coding == Coding::plain || tensor.coding == Coding::unreadable)) {
    return judge(tensor, Role::other, "its type");
  }
  if (module.find(recurrent_weight) != nullptr) return judge(tensor, Role::recurrent, kByName);
  const bool may_be_table = tensor.shape.size() == 2 && module.find(bias) == nullptr;
  if (is_main ? may_be_table && module.is_named(embedding) && !module.is_named(head) &&
                    !module.is_named(linear)
              : word.means(embedding)) {
    return judge(tensor, Role::embedding, kByName);
  }
  if (!is_main || module.weight != nullptr) {
    return judge(tensor, Role::unknown, "its name is not that of a layer's weight");
  }
  module.weight = &tensor;
  module.outputs_last = module.outputs_last || word.means(kernel);
}

/// Finds what the stored values are multiplied by: the mask of torch.nn.utils.prune, or a scale.
void find_factor(const Module& module, const Word& word, Tensor& tensor, std::span<Tensor> all) {
  std::vector<const Tensor*> scales;
  bool is_product = true;
  for (const auto& [other_word, other] : module.parameters) {
    const bool is_its_own = other_word->text.starts_with(word.text + "_") ||
                            word.means(Meaning::weight) || word.means(Meaning::kernel);
    if (other_word->stem == "weight_mask" && word.stem == "weight_orig" &&
        other->shape == tensor.shape) {
      tensor.factor = other - all.data();
    }
    if (other->role == Role::scale && is_its_own && !other_word->means(Meaning::activation_scale)) {
      scales.push_back(other);
      is_product = is_product && other_word->means(Meaning::scale);
    }
  }
  if (!tensor.is_quantised()) return;
  const bool is_float8 = tensor.coding != Coding::plain;
  const bool is_scaled =
      scales.size() == 1 && is_product && !tensor.factor && !scales[0]->is_quantised();
  if (is_scaled && (is_float8 || tensor.type == ScalarType::int8)) {
    tensor.factor = scales[0] - all.data();
  } else if (!is_float8 || !scales.empty()) {
    tensor.coding = Coding::unreadable;
  }
}

}  // namespace

void judge_parameters(Module& module, std::span<Tensor> tensors) {
  for (const auto& [word, tensor] : module.parameters) judge_parameter(module, *word, *tensor);
  for (const auto& [word, tensor] : module.parameters) {
    if (is_weight(tensor->role)) find_factor(module, *word, *tensor, tensors);
  }
}

}  // namespace gpudist::io
