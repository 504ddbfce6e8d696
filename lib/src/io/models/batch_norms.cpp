// Which batch normalisation follows which layer. A wrong pair would silence live channels, so one
// that the names and widths do not agree on is not made.

#include <algorithm>
#include <set>

#include "io/models/network.hpp"

namespace gpudist::io {
namespace {

using Modules = std::span<Module* const>;

bool is_free_layer(const Module& module) {
  return module.weight != nullptr && module.batch_norm == nullptr;
}

bool is_free_norm(const Module& module) { return module.normalised() > 0 && !module.is_paired; }

bool fits(const Module& layer, const Module& norm) {
  return is_free_layer(layer) && is_free_norm(norm) && layer.outputs() == norm.normalised();
}

void pair(Module& layer, Module& norm) {
  layer.batch_norm = &norm;
  norm.is_paired = true;
  if (layer.weight->axis_evidence.empty() && is_hidden(layer.weight->role) &&
      layer.outputs() != layer.inputs()) {
    layer.weight->axis_evidence = "its batch normalisation";
  }
}

void pair_known_blocks(Modules order) {
  std::map<std::string, std::map<std::string, Module*>> blocks;
  for (Module* module : order) {
    if (!module->path.empty()) blocks[module->parent()][module->path.back()->text] = module;
  }
  for (const std::string_view pattern : normalised_blocks()) {
    const std::vector<std::string> names = split(pattern, ' ');
    for (auto& [parent, block] : blocks) {
      bool all_fit = true;
      for (std::size_t at = 0; at < names.size() && all_fit; at += 2) {
        all_fit = block.contains(names[at]) && block.contains(names[at + 1]) &&
                  fits(*block[names[at]], *block[names[at + 1]]);
      }
      for (std::size_t at = 0; at < names.size() && all_fit; at += 2) {
        pair(*block[names[at]], *block[names[at + 1]]);
      }
    }
  }
}

/// Of one numbered sequence, in which a separable convolution counts as its second half.
bool are_members(const Module& layer, const Module& norm) {
  const std::size_t parts = norm.path.size() + (layer.is_named(Meaning::pointwise) ? 1 : 0);
  return !norm.path.empty() && norm.path.back()->is_number() && layer.path.size() == parts &&
         layer.parent().starts_with(norm.parent());
}

/// In a sequence, the layer is the member before.
void pair_neighbours(Modules order, bool is_keras_chain) {
  for (std::size_t at = 1; at < order.size(); ++at) {
    Module& norm = *order[at];
    Module& layer = *order[at - 1];
    if (!is_free_norm(norm) || !is_free_layer(layer) || !precedes(layer, norm)) continue;
    const bool is_listed = is_keras_chain && layer.position != norm.position;
    if (!is_listed && !are_members(layer, norm)) continue;
    if (layer.weight->role == Role::convolution && layer.weight->axis_evidence.empty() &&
        layer.outputs() != norm.normalised() && layer.inputs() == norm.normalised()) {
      turn(layer, "its batch normalisation");
    }
    if (fits(layer, norm)) pair(layer, norm);
  }
}

/// Pairs by what is left of the names without words such as "conv" and "bn": `conv2` and `bn2`,
/// `res2a_branch1` and `bn2a_branch1`, `stem.conv` and `stem.norm`.
class Namesakes {
 public:
  explicit Namesakes(Modules order) {
    for (std::size_t at = 0; at < order.size(); ++at) {
      Module& layer = *order[at];
      if (!is_free_layer(layer)) continue;
      Tokens tokens = tokens_of(layer);
      by_name_[tokens].push_back(&layer);
      by_rest_[without(tokens, Meaning::layer_word)].push_back(&layer);
      // The last member of a sequence goes by the sequence's name too.
      const bool is_last =
          at + 1 == order.size() || !order[at + 1]->parent().starts_with(layer.parent());
      if (is_last && layer.path.size() > 1 && layer.path.back()->is_number() &&
          !layer.outputs_last && layer.path[layer.path.size() - 2]->means(Meaning::convolution)) {
        tokens.pop_back();
        by_rest_[without(tokens, Meaning::layer_word)].push_back(&layer);
      }
    }
  }

  /// The layers of a normalisation's name, with `step` added to its last number.
  std::vector<Module*> of(const Module& norm, Index step) {
    Tokens tokens = without(tokens_of(norm), Meaning::norm_word);
    if (step != 0) {
      if (tokens.empty() || norm.path.back()->numbers.empty()) return {};
      tokens.back() = std::to_string(parse_number<Index>(tokens.back()).value_or(-2) + step);
    }
    const Tokens rest = without(tokens, Meaning::layer_word);
    return rest != tokens && by_name_.contains(tokens) ? by_name_[tokens] : by_rest_[rest];
  }

 private:
  using Tokens = std::vector<std::string>;

  static Tokens tokens_of(const Module& module) {
    Tokens tokens;
    for (const Word* word : module.label.empty() ? module.path : module.label) {
      tokens.insert(tokens.end(), word->tokens.begin(), word->tokens.end());
    }
    return tokens;
  }

  Tokens without(Tokens tokens, Meaning meaning) {
    std::erase_if(tokens, [&](const std::string& token) { return words_[token].means(meaning); });
    return tokens;
  }

  Dictionary words_;
  std::map<Tokens, std::vector<Module*>> by_name_;
  std::map<Tokens, std::vector<Module*>> by_rest_;
};

/// The only one that fits, or else the only convolution that does.
Module* best_fit(std::vector<Module*> layers, const Module& norm) {
  std::erase_if(layers, [&](const Module* layer) { return !fits(*layer, norm); });
  if (layers.size() > 1)
    std::erase_if(layers, [](const Module* layer) { return !layer->is_convolution(); });
  return layers.size() == 1 ? layers[0] : nullptr;
}

/// Keras counts the layers of each class by themselves, so equal counts mean nothing.
bool has_default_name(const Module& norm) {
  const Path& path = norm.label.empty() ? norm.path : norm.label;
  return norm.outputs_last && path.back()->means(Meaning::batch_normalisation);
}

/// Names the blocks that are built like the normalisation's. A layer and a bare `bn` are often a
/// block of their own, under a different name at each use.
std::string family_of(const Module& norm) {
  const std::size_t parts = norm.path.size();
  const bool is_wrapped = parts > 1 && norm.path.back()->numbers.empty();
  if (!is_wrapped) return norm.parent(0);
  const std::string parent = norm.parent(0);
  return parent.substr(0, parent.size() - norm.path[parts - 2]->stem.size() - 1) + "*." +
         norm.path.back()->text;
}

void pair_namesakes(Modules order) {
  Namesakes namesakes(order);
  std::vector<Module*> norms;
  std::ranges::copy_if(order, std::back_inserter(norms), [](const Module* norm) {
    return is_free_norm(*norm) && !norm->path.empty() && !has_default_name(*norm) &&
           (!norm->path.back()->is_number() || norm->is_named(Meaning::normalisation));
  });
  // In pre-activation blocks `bn2` comes before `conv2`. One block in which the widths show that
  // speaks for all of its kind.
  std::set<std::string> pre_activation;
  std::set<std::string> unruly;
  for (const Module* norm : norms) {
    const std::vector<Module*> layers = namesakes.of(*norm, 0);
    const auto has = [&](auto width) {
      return std::ranges::any_of(
          layers, [&](const Module* layer) { return (layer->*width)() == norm->normalised(); });
    };
    if (layers.empty() || has(&Module::outputs)) continue;
    (has(&Module::inputs) ? pre_activation : unruly).insert(family_of(*norm));
  }
  for (Module* norm : norms) {
    const bool is_before = pre_activation.contains(family_of(*norm));
    if (!is_before && unruly.contains(family_of(*norm))) continue;
    Module* layer = best_fit(namesakes.of(*norm, is_before ? -1 : 0), *norm);
    if (layer != nullptr) pair(*layer, *norm);
  }
}

/// For each of `norms` in turn, the first of `layers` that is left and fits. Empty if one has none.
std::vector<Module*> first_fits(const std::vector<Module*>& layers,
                                const std::vector<Module*>& norms) {
  std::vector<Module*> found;
  auto next = layers.begin();
  for (const Module* norm : norms) {
    next =
        std::find_if(next, layers.end(), [&](const Module* layer) { return fits(*layer, *norm); });
    if (next == layers.end()) return {};
    found.push_back(*next++);
  }
  return found;
}

/// Where the layers form a chain, and the normalisations another, the widths may leave no choice.
void pair_in_turn(Modules order) {
  std::vector<Module*> layers;
  std::vector<Module*> norms;
  for (Module* module : order) {
    if (!is_free_layer(*module) && !is_free_norm(*module)) continue;
    std::vector<Module*>& chain = is_free_layer(*module) ? layers : norms;
    if (!chain.empty() && !precedes(*chain.back(), *module)) return;
    chain.push_back(module);
  }
  const std::vector<Module*> earliest = first_fits(layers, norms);
  const std::vector<Module*> latest =
      first_fits({layers.rbegin(), layers.rend()}, {norms.rbegin(), norms.rend()});
  for (std::size_t at = 0; at < earliest.size(); ++at) {
    if (earliest[at] == latest[latest.size() - 1 - at]) pair(*earliest[at], *norms[at]);
  }
}

/// Pairs a normalisation with the only layer in the model that can have made its channels.
void pair_by_width(Modules order) {
  std::map<Index, std::vector<Module*>> layers;
  std::map<Index, int> norms;
  for (Module* module : order) {
    if (module->weight != nullptr) layers[module->outputs()].push_back(module);
    ++norms[module->normalised()];
  }
  for (Module* norm : order) {
    if (!is_free_norm(*norm) || norms[norm->normalised()] > 1) continue;
    const std::vector<Module*>& found = layers[norm->normalised()];
    if (found.size() == 1 && fits(*found[0], *norm) && found[0]->parent() == norm->parent() &&
        found[0]->inputs() != found[0]->outputs() && norm->normalised() > kMostImageChannels &&
        !norm->lies_in(Meaning::entry) && !norm->lies_in(Meaning::stack)) {
      pair(*found[0], *norm);
    }
  }
}

}  // namespace

void pair_batch_norms(Modules order, bool is_keras_chain) {
  if (std::ranges::none_of(order, [](const Module* module) { return is_free_norm(*module); }))
    return;
  pair_known_blocks(order);
  pair_neighbours(order, is_keras_chain);
  pair_namesakes(order);
  if (is_keras_chain) pair_in_turn(order);
  pair_by_width(order);
}

}  // namespace gpudist::io
