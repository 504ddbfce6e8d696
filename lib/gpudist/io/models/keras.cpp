#include "gpudist/io/models/keras.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "gpudist/core/text.hpp"

namespace gpudist::io {
namespace {

using Json = nlohmann::json;

/// Matches the class Conv2DTranspose, and conv2d_transpose_1, the name that Keras gives its layer.
bool names_transposed_convolution(const std::string& name) {
  const std::string text = lower_case(name);
  return text.starts_with("conv") && text.find("transpose") != std::string::npos;
}

/// The names that a model's configuration gives its transposed convolutions, at any depth.
std::set<std::string> transposed_layers(const std::string& configuration) {
  const Json model = Json::parse(configuration, nullptr, false);
  std::set<std::string> names;
  for (std::vector<const Json*> pending{&model}; !pending.empty();) {
    const Json& node = *pending.back();
    pending.pop_back();
    if (!node.is_structured()) continue;
    for (const Json& child : node) pending.push_back(&child);
    const auto kind = node.find("class_name");
    const auto settings = node.find("config");
    if (kind == node.end() || settings == node.end() || !kind->is_string()) continue;
    const auto name = settings->find("name");
    if (names_transposed_convolution(*kind) && name != settings->end() && name->is_string()) {
      names.insert(name->get<std::string>());
    }
  }
  return names;
}

}  // namespace

std::optional<KerasLayout> KerasLayout::recognise(const Hdf5Object& root) {
  const auto has_group = [&](const char* path) {
    const std::optional<Hdf5Object> found = root.find(path);
    return found && !found->is_dataset();
  };
  // A .weights.h5 file has no version, but a group `vars` for each layer and for the model itself.
  if (!root.text_attribute("keras_version") && !has_group("model_weights") && !has_group("vars")) {
    return std::nullopt;
  }
  KerasLayout layout;
  layout.transposed_layers_ = transposed_layers(root.text_attribute("model_config").value_or(""));
  return layout;
}

bool KerasLayout::is_training_state(const std::string& path) {
  const std::string top = split(path, '/').at(1);
  return top.ends_with("optimizer") || top == "optimizer_weights" || top == "metrics";
}

int KerasLayout::output_axis(const std::string& path, std::size_t rank) const {
  const auto is_transposed = [&](const std::string& group) {
    return names_transposed_convolution(group) || transposed_layers_.contains(group);
  };
  return rank > 2 && std::ranges::any_of(split(path, '/'), is_transposed) ? -2 : -1;
}

}  // namespace gpudist::io
