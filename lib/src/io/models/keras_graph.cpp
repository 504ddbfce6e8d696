#include "io/models/keras_graph.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gpudist::io {
namespace {

using Json = nlohmann::json;

/// Null if `object` is none, or has no such key.
const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// By Keras's rule: Conv2DTranspose is conv2d_transpose, and ReLU is re_lu.
std::string snake_case(const std::string& name) {
  const auto is_lower = [&](std::size_t at) { return name[at] >= 'a' && name[at] <= 'z'; };
  std::string text;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool is_upper = name[at] >= 'A' && name[at] <= 'Z';
    if (is_upper && at > 0 && (is_lower(at - 1) || is_lower(at + 1))) text += '_';
    text += name[at];
  }
  return lower_case(text);
}

/// The layers that a part of a config refers to, each as [name, call, output].
std::vector<std::string> references(const Json& start) {
  std::vector<std::string> names;
  for (std::vector<const Json*> pending{&start}; !pending.empty();) {
    const Json& value = *pending.back();
    pending.pop_back();
    if (value.is_array() && value.size() >= 3 && value[0].is_string() && value[1].is_number()) {
      names.push_back(text_of(value[0]));
    }
    if (!value.is_structured()) continue;
    for (const Json& child : value) pending.push_back(&child);
  }
  return names;
}

const Json& layers_of(const Json& model) {
  const Json& config = member(model, "config");
  return config.is_array() ? config : member(config, "layers");
}

bool has_matrix(const Module* module) {
  return std::ranges::any_of(module->parameters, [](const Attribute& parameter) {
    return parameter.tensor->shape.size() >= 2;
  });
}

}  // namespace

struct KerasGraph::Reader {
  KerasGraph& graph;
  bool by_class;

  std::size_t add_node() {
    graph.nodes_.emplace_back();
    return graph.nodes_.size() - 1;
  }

  /// Adds the layers of `model`, fed by the node `input`, and returns those that make its outputs.
  /// An `.h5` file files each layer under the outermost one, `top`.
  std::vector<std::size_t> add_model(const Json& model, std::size_t input,
                                     const std::string& prefix, const std::string& top, int depth) {
    const bool is_sequence = member(member(model, "config"), "output_layers").is_null();
    std::map<std::string, std::size_t> exits;
    std::map<std::string, int> counts;
    std::vector<std::pair<std::size_t, const Json*>> entries;
    std::size_t last = input;
    for (const Json& layer : layers_of(model)) {
      const Json& config = member(layer, "config");
      const std::string name = text_of(member(config, "name"));
      std::string kind = snake_case(text_of(member(layer, "class_name")));
      const int count = counts[kind]++;
      const std::string path =
          by_class ? concat(prefix, "layers/", kind, count > 0 ? concat("_", count) : "")
                   : prefix + name;
      const std::size_t entry = add_node();
      graph.by_path_[path] = entry;
      if (!by_class && depth > 0) graph.by_path_[top + name] = entry;
      if (is_sequence || kind == "input_layer")
        graph.nodes_[entry].sources = {is_sequence ? last : input};
      if (kind == "time_distributed")
        kind = snake_case(text_of(member(member(config, "layer"), "class_name")));
      graph.nodes_[entry].name = name;
      graph.nodes_[entry].kind = kind;
      last = entry;
      if (layers_of(layer).is_array() && depth < kMostNesting) {
        const std::vector<std::size_t> outputs =
            add_model(layer, entry, path + "/", depth > 0 ? top : path + "/", depth + 1);
        last = add_node();
        graph.nodes_[last].sources = outputs;
      }
      exits[member(layer, "name").is_string() ? text_of(member(layer, "name")) : name] = last;
      entries.emplace_back(entry, &member(layer, "inbound_nodes"));
    }
    const auto resolve = [&](const Json& part, std::vector<std::size_t>& nodes) {
      for (const std::string& name : references(part)) {
        if (exits.contains(name)) nodes.push_back(exits[name]);
      }
    };
    if (is_sequence) return {last};
    for (const auto& [entry, inbound] : entries) resolve(*inbound, graph.nodes_[entry].sources);
    std::vector<std::size_t> outputs;
    resolve(member(member(model, "config"), "output_layers"), outputs);
    return outputs;
  }
};

KerasGraph::KerasGraph(const std::string& config, bool by_class) : nodes_(1) {
  const Json model = Json::parse(config, nullptr, false);
  if (layers_of(model).is_array())
    outputs_ = Reader{*this, by_class}.add_model(model, 0, "", "", 0);
}

KerasGraph::Node* KerasGraph::node_of(const Module& module) {
  for (std::string path = module.name; !path.empty();) {
    if (by_path_.contains(path)) return &nodes_[by_path_[path]];
    const std::size_t slash = path.rfind('/');
    path.resize(slash == std::string::npos ? 0 : slash);
  }
  return nullptr;
}

bool KerasGraph::name_classes(Network& network) {
  if (outputs_.empty()) return false;
  for (auto& [name, module] : network.modules) {
    if (module.lies_in(Meaning::optimizer)) continue;
    Node* node = node_of(module);
    const bool is_own = by_path_.contains(name);
    if (node == nullptr ||
        (is_own && !module.label.empty() && module.label != network.path_of(node->name))) {
      return false;
    }
    node->modules.push_back(&module);
  }
  for (const Node& node : nodes_) {
    // Layers such as attention and LSTM have their weights in layers of their own.
    const Word& kind = network.words[node.kind];
    const bool is_plain = kind.means(Meaning::linear) || kind.means(Meaning::convolution) ||
                          kind.means(Meaning::normalisation) || kind.means(Meaning::embedding);
    if (node.modules.size() == 1 && is_plain && !kind.means(Meaning::recurrent))
      node.modules[0]->kind = &kind;
    for (Module* module : node.modules) {
      if (kind.means(Meaning::attention)) module->path.insert(module->path.end() - 1, &kind);
    }
  }
  return true;
}

/// The nodes that lie behind `starts` with no weights between.
std::vector<bool> KerasGraph::reach(std::vector<std::size_t> starts, bool forward) const {
  std::vector<std::vector<std::size_t>> next(nodes_.size());
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    for (const std::size_t source : nodes_[node].sources) {
      next[forward ? source : node].push_back(forward ? node : source);
    }
  }
  std::vector<bool> reached(nodes_.size());
  while (!starts.empty()) {
    const std::size_t node = starts.back();
    starts.pop_back();
    if (reached[node]) continue;
    reached[node] = true;
    if (std::ranges::none_of(nodes_[node].modules, has_matrix))
      std::ranges::copy(next[node], std::back_inserter(starts));
  }
  return reached;
}

Module* KerasGraph::source_of(const Node& norm, Network& network) const {
  const Node* node = &norm;
  for (std::size_t steps = 0; node->sources.size() == 1 && steps < nodes_.size(); ++steps) {
    node = &nodes_[node->sources[0]];
    if (!node->modules.empty() && has_matrix(node->modules[0])) {
      return node->modules[0]->kind != nullptr ? node->modules[0] : nullptr;
    }
    if (!network.words[node->kind].means(Meaning::channelwise)) break;
  }
  return nullptr;
}

void KerasGraph::connect(Network& network) const {
  const std::vector<bool> is_first = reach({0}, true);
  const std::vector<bool> is_last = reach(outputs_, false);
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    const Node& node = nodes_[at];
    for (Module* module : node.modules) {
      // Within a layer of many, the graph does not say which is at the end.
      const bool is_whole = module->kind != nullptr;
      if (!is_last[at] || is_whole)
        module->place = is_last[at] ? Module::Place::output : Module::Place::hidden;
      if (!is_first[at] || is_whole) module->reads_input = is_first[at];
      if (!is_whole || module->find(Meaning::mean) == nullptr) continue;
      module->is_paired = true;
      if (Module* layer = source_of(node, network)) layer->batch_norm = module;
    }
  }
}

}  // namespace gpudist::io
