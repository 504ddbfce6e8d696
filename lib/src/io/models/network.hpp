#pragma once

// Private to io/models: a model's tensors as modules, and the steps that find out what those are.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/hdf5/hdf5_object.hpp"
#include "io/models/conventions.hpp"
#include "io/models/tensor.hpp"

namespace gpudist::io {

/// Grey, colour, or colour with alpha.
inline constexpr Index kMostImageChannels = 4;

using Path = std::vector<const Word*>;

struct Attribute {
  const Word* word;
  Tensor* tensor;
};

/// A layer's tensors: `conv1.weight` and `conv1.bias`.
struct Module {
  /// From a model's own record of its graph.
  enum class Place { unknown, hidden, output };

  std::string name;
  Path path;                   ///< gives its place among the others
  Path label;                  ///< its name, where the path is only its class and a count
  const Word* kind = nullptr;  ///< its class, if the file tells
  Index position = -1;         ///< in the model's list of its layers, if it has one
  std::vector<Attribute> parameters;

  Tensor* weight = nullptr;  ///< of a linear or convolution layer
  bool outputs_last = false;
  Module* batch_norm = nullptr;  ///< the one that follows it
  bool is_paired = false;        ///< of a batch normalisation: its layer, if it has one, is known
  Place place = Place::unknown;
  std::optional<bool> reads_input;

  /// The first parameter that means this; null if there is none.
  Tensor* find(Meaning meaning) const;
  /// Whether its class means this, or the last part of its name that is no number.
  bool is_named(Meaning meaning) const;
  /// The same for any part.
  bool lies_in(Meaning meaning) const;
  /// Its name without the last part, and with only the numbers of the first `kept` parts.
  std::string parent(std::size_t kept = SIZE_MAX) const;

  Index outputs() const { return weight->output.length(weight->shape); }
  Index inputs() const { return weight->input.length(weight->shape); }
  bool is_convolution() const { return weight->role != Role::linear && weight->shape.size() > 2; }
  /// The channels of a batch normalisation; 0 for any other module.
  Index normalised() const;
};

/// Whether the names show that `a` runs before `b`.
bool precedes(const Module& a, const Module& b);

struct Network {
  Dictionary words;
  std::map<std::string, Module> modules;
  std::string model_type;       ///< from config.json
  bool is_keras_chain = false;  ///< a Keras model with no graph on record, and no layer that merges

  /// The module of that name, whose parts lie between dots or slashes. It is made if it is new.
  Module& module(const std::string& name);
  Path path_of(const std::string& name);
  /// Adds a tensor by a name such as `conv1.weight`.
  Module& add(const std::string& name, Tensor& tensor);
  /// Each module comes after those that precede it.
  std::vector<Module*> in_order();
};

inline void judge(Tensor& tensor, Role role, std::string_view evidence) {
  tensor.role = role;
  tensor.evidence = evidence;
}

/// Gives each of the network's tensors its role, axes and companions. `tensors` holds them all.
void find_roles(Network& network, std::span<Tensor> tensors);

// Its steps, in order. `order` is that of Network::in_order(), and `layers` has those with a
// weight.

/// Judges what a module's own names and shapes show.
void judge_parameters(Module& module, std::span<Tensor> tensors);
/// Sets a layer's axes by its bias or its name, or else to the framework's default.
void orient(Module& layer);
/// Swaps the input and output axes, for a layer that is stored the other way round.
void turn(Module& layer, std::string_view evidence);
void pair_batch_norms(std::span<Module* const> order, bool is_keras_chain);
/// Settles the axes that orient() left open by the other layers, or makes the role unknown.
void settle_axes(std::span<Module* const> layers, const std::string& model_type);
/// Tells hidden layers from output heads, and from tensors that may be no layers at all.
void find_heads(std::span<Module* const> order);
/// Also finds PyTorch's depthwise convolutions, which differ from a first layer only in that.
void find_first_layers(std::span<Module* const> layers, std::span<const Tensor> tensors);

/// Whether these are the blobs of a Caffe model: `data/<layer>/<number>`.
bool is_caffe(std::span<const Tensor> tensors);

void add_caffe_tensors(std::span<Tensor> tensors, Network& network);

/// Whether Keras wrote this `.h5` or `.weights.h5` file.
bool is_keras(const Hdf5Object& root);

/// Adds all of the file's tensors. `config` is the text of a config.json beside it, or empty.
void add_keras_tensors(const Hdf5Object& root, const std::string& config, std::span<Tensor> tensors,
                       Network& network);

}  // namespace gpudist::io
