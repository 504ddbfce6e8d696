// Which layers make the model's output, and which are hidden.

#include <set>

#include "io/models/neighbours.hpp"

namespace gpudist::io {
namespace {

std::string prefix(const Module& layer, std::size_t parts) {
  std::string text;
  for (const Word* word : std::span(layer.path).first(parts)) text += word->text + ".";
  return text;
}

/// The parts of its name up to the first that names a head; 0 if none does.
std::size_t head_depth(const Module& layer) {
  for (std::size_t part = 0; part < layer.path.size(); ++part) {
    const Word& word = *layer.path[part];
    if (word.means(Meaning::attention)) break;
    if (word.means(Meaning::head) && !word.means(Meaning::inner)) return part + 1;
  }
  const bool has_label = !layer.label.empty() && layer.label.back()->means(Meaning::head);
  return has_label ? layer.path.size() : 0;
}

bool has_one_input_per_filter(const Module& layer) {
  return layer.is_convolution() && (layer.weight->role == Role::depthwise || layer.inputs() == 1);
}

bool feeds_exactly(const Module& from, const Module& to) {
  if (from.outputs() == to.inputs()) return true;
  // An axis in doubt may be the input axis.
  const bool may_be_turned = to.weight->axis_evidence.empty();
  return (may_be_turned || has_one_input_per_filter(to)) && from.outputs() == to.outputs();
}

/// Allows for flattening, concatenation, groups and reshaping.
bool feeds(const Module& from, const Module& to) {
  constexpr Index kMostBranches = 4;
  if (feeds_exactly(from, to)) return true;
  if (to.is_convolution() && to.inputs() > 1 && from.outputs() % to.inputs() == 0) return true;
  return from.is_convolution() && to.inputs() % from.outputs() == 0 &&
         (!to.is_convolution() || to.inputs() <= kMostBranches * from.outputs());
}

class Heads {
 public:
  explicit Heads(Layers order) {
    for (Module* module : order) {
      if (module->lies_in(Meaning::experts)) note_experts(*module);
      for (const auto& [word, tensor] : module->parameters) {
        if (tensor->role == Role::recurrent)
          recurrent_inputs_.insert(tensor->input.length(tensor->shape));
      }
      if (const std::size_t depth = head_depth(*module)) ++members_[prefix(*module, depth)];
      if (module->weight == nullptr || module->path.empty()) continue;
      layers_.push_back(module);
      if (const std::size_t depth = block_depth(*module)) ++block_layers_[prefix(*module, depth)];
    }
  }

  void judge_all() {
    for (std::size_t at = 0; at < layers_.size(); ++at) {
      if (is_hidden(layers_[at]->weight->role)) judge_output(*layers_[at], around(layers_, at));
    }
  }

 private:
  void note_experts(const Module& module) {
    for (std::size_t part = 0; part < module.path.size(); ++part) {
      if (module.path[part]->means(Meaning::experts)) with_experts_.insert(prefix(module, part));
    }
  }

  bool is_router(const Module& layer) const {
    for (std::size_t part = 0; part < layer.path.size(); ++part) {
      if (layer.path[part]->means(Meaning::router) && with_experts_.contains(prefix(layer, part)))
        return true;
    }
    return false;
  }

  /// Without a bias, a matrix may be a table to look rows up in, and three axes a stack of
  /// matrices.
  static bool is_surely_a_layer(const Module& layer, Layers near) {
    const std::size_t rank = layer.weight->shape.size();
    if (rank > 3 || layer.outputs_last || layer.batch_norm != nullptr ||
        layer.find(Meaning::bias) != nullptr || layer.weight->factor ||
        layer.is_named(rank == 2 ? Meaning::linear : Meaning::convolution) ||
        layer.is_named(Meaning::turned)) {
      return true;
    }
    if (layer.lies_in(Meaning::embedding)) return false;
    return any_other(layer, near, [&](const Module& other) {
      return (precedes(other, layer) && other.outputs() == layer.inputs()) ||
             (precedes(layer, other) && layer.outputs() == other.inputs() &&
              layer.outputs() != layer.inputs());
    });
  }

  bool is_hidden_in_head(const Module& layer, Layers near, std::size_t depth) const {
    if (depth == layer.path.size()) return false;
    const std::string head = prefix(layer, depth);
    if (layer.batch_norm != nullptr && layer.is_convolution()) return true;
    if (layer.lies_in(Meaning::inner)) return true;
    if (layer.lies_in(Meaning::within_head) && layer.outputs() == layer.inputs() &&
        members_.at(head) > 1)
      return true;
    return any_other(layer, near, [&](const Module& other) {
      return layer.outputs() == other.inputs() && !is_parallel(layer, other) &&
             (precedes(layer, other) ||
              (layer.lies_in(Meaning::within_head) && !precedes(other, layer))) &&
             other.parent().starts_with(head);
    });
  }

  /// Whether they are the same layer of two numbered branches.
  static bool is_parallel(const Module& a, const Module& b) {
    return a.parent() != b.parent() && a.parent(0) == b.parent(0);
  }

  /// A plain convolution with a bias, after normalised ones in its sequence, makes predictions.
  static bool ends_a_branch(const Module& layer, Layers near) {
    if (!layer.path.back()->is_number() || layer.batch_norm != nullptr || !layer.is_convolution() ||
        layer.find(Meaning::bias) == nullptr || !has_numbered_parent(layer)) {
      return false;
    }
    const std::string parent = layer.parent();
    const auto is_member = [&](const Module& other) { return other.parent().starts_with(parent); };
    return any_other(layer, near,
                     [&](const Module& other) {
                       return other.batch_norm != nullptr && is_member(other);
                     }) &&
           !any_other(layer, near, [&](const Module& other) {
             return precedes(layer, other) && is_member(other);
           });
  }

  void judge_output(const Module& layer, Layers near) const {
    Tensor& weight = *layer.weight;
    const auto hidden = [&](std::string_view evidence) { weight.evidence = evidence; };
    const auto head = [&](std::string_view evidence) { judge(weight, Role::head, evidence); };
    const auto doubt = [&](std::string_view evidence) { judge(weight, Role::unknown, evidence); };
    const auto any = [&](auto test) { return any_other(layer, near, test); };

    if (layer.place == Module::Place::output) return head("the model's config");
    if (layer.outputs() == 1) return head("it has one output");
    if (layer.place == Module::Place::hidden) return hidden("the model's config");
    if (is_router(layer)) return head("it chooses among experts");
    if (const std::size_t depth = head_depth(layer)) {
      return is_hidden_in_head(layer, near, depth) ? hidden("its head goes on after it")
                                                   : head("its name");
    }
    if (!is_surely_a_layer(layer, near)) {
      return doubt(weight.shape.size() == 2 ? "it may be an embedding"
                                            : "it may be a stack of matrices");
    }
    if (weight.role == Role::depthwise) return hidden(weight.axis_evidence);
    if (layer.lies_in(Meaning::attention) || layer.lies_in(Meaning::inner)) {
      return hidden("its name");
    }
    if (layer.is_convolution() && layer.outputs() <= kMostImageChannels &&
        !any([&](const Module& other) {
          return layer.outputs() == other.inputs() &&
                 (precedes(layer, other) ||
                  (has_numbered_parent(layer) && layer.parent() == other.parent() &&
                   !precedes(other, layer)));
        })) {
      return head("no later layer takes its outputs");
    }
    if (const std::size_t depth = block_depth(layer);
        depth > 0 && block_layers_.at(prefix(layer, depth)) > 1) {
      return hidden("it is part of a block");
    }
    if (layer.is_convolution() && recurrent_inputs_.contains(layer.outputs()))
      return hidden("a recurrent layer takes its outputs");
    if (ends_a_branch(layer, near)) return doubt("it may be an output head");
    if (any([&](const Module& other) { return feeds(layer, other) && precedes(layer, other); })) {
      return hidden("a later layer takes its outputs");
    }
    if (layer.batch_norm != nullptr && layer.is_convolution() &&
        (has_numbered_parent(layer) ||
         any([&](const Module& other) { return !precedes(other, layer); }))) {
      return hidden("a batch normalisation follows");
    }
    if (!any([&](const Module& other) { return feeds(layer, other) && !precedes(other, layer); })) {
      return head("no later layer takes its outputs");
    }
    // What fits it may come before it, unless that is the end of the model, or this is its start.
    const bool is_start =
        !any([&](const Module& other) { return feeds(other, layer) && !precedes(layer, other); });
    if (any([&](const Module& other) {
          return feeds_exactly(layer, other) && !precedes(other, layer) &&
                 (is_start || has_numbered_parent(layer) || is_dead_end(other, near));
        })) {
      return hidden("another layer takes its outputs");
    }
    doubt("it may be an output head");
  }

  static bool is_dead_end(const Module& layer, Layers near) {
    return !any_other(layer, near, [&](const Module& other) {
      return feeds(layer, other) && !precedes(other, layer);
    });
  }

  std::vector<Module*> layers_;
  std::set<Index> recurrent_inputs_;
  std::set<std::string> with_experts_;
  std::map<std::string, int> members_;       ///< the modules of each head
  std::map<std::string, int> block_layers_;  ///< the layers of each block
};

}  // namespace

void find_heads(Layers order) { Heads(order).judge_all(); }

}  // namespace gpudist::io
