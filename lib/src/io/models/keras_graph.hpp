#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/models/network.hpp"

namespace gpudist::io {

/// The layers of a Keras model and what feeds each, from its config.
class KerasGraph {
 public:
  /// `by_class` is for a `.weights.h5` file, whose groups are named for the classes of the layers.
  /// A config that describes no graph gives an empty one.
  KerasGraph(const std::string& config, bool by_class);

  /// Gives each module its class. False, with nothing changed, if they are not this graph's.
  bool name_classes(Network& network);
  /// Afterwards, once the modules have their parameters: marks the first and last layers, and pairs
  /// batch normalisations.
  void connect(Network& network) const;

 private:
  struct Node {
    std::string name;
    std::string kind;  ///< its class, as Keras would name a layer of it
    std::vector<std::size_t> sources;
    std::vector<Module*> modules;
  };
  struct Reader;

  Node* node_of(const Module& module);
  std::vector<bool> reach(std::vector<std::size_t> starts, bool forward) const;
  Module* source_of(const Node& norm, Network& network) const;

  std::vector<Node> nodes_;
  std::map<std::string, std::size_t> by_path_;
  std::vector<std::size_t> outputs_;
};

}  // namespace gpudist::io
