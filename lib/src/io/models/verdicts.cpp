#include "io/models/model.hpp"

namespace gpudist::io {
namespace {

std::string axes_text(const Tensor& tensor) {
  const Axes axes = tensor.output;
  return concat(axes.count == 1 ? concat("output axis ", axes.first)
                                : concat("output axes ", axes.first, " to ", axes.end() - 1),
                " (", tensor.axis_evidence.empty() ? "a default" : tensor.axis_evidence, ")");
}

}  // namespace

std::map<std::string, std::string> verdicts(const Model& model) {
  std::map<std::string, std::string> texts;
  for (const Tensor& tensor : model.tensors) {
    std::string& text = texts[tensor.name];
    text = concat(name(tensor.role), " (", tensor.evidence, ")");
    if (tensor.follows_no_layer) text += ", after no known layer";
    if (!is_weight(tensor.role)) continue;
    text += ", " + axes_text(tensor);
    if (tensor.is_first_layer && is_hidden(tensor.role)) text += ", first layer";
    if (tensor.coding == Coding::unreadable) {
      text += ", quantised in a way that cannot be decoded";
    } else if (tensor.factor) {
      text += ", times " + model.tensors[*tensor.factor].name;
    }
  }
  for (const Tensor& tensor : model.tensors) {
    for (const Companion& companion : tensor.companions) {
      texts[model.tensors[companion.tensor].name] += ", goes with " + tensor.name;
    }
  }
  return texts;
}

}  // namespace gpudist::io
