#include "lasso/selection.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "io/models/checkpoint.hpp"

namespace gpudist {
namespace {

using io::Role;
using io::Tensor;
using Kind = GroupChoice::Kind;

bool matches(const std::string& pattern, const Tensor& tensor) {
  const auto fits = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  // `gpudist info` shows HDF5 names with their leading slash, and PyTorch a masked weight without
  // its ending.
  constexpr std::string_view kMasked = "_orig";
  const std::string& name = tensor.name;
  return fits(name) || fits("/" + name) ||
         (name.ends_with(kMasked) && fits(name.substr(0, name.size() - kMasked.size())));
}

bool matches_any(const std::vector<std::string>& patterns, const Tensor& tensor) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, tensor); });
}

/// A mistyped pattern would change other tensors than the user means.
void require_matches(const LassoOptions& options, const io::Model& model) {
  const std::string& example =
      std::ranges::find_if(model.tensors, io::is_weight, &Tensor::role)->name;
  const auto require = [&](const char* option, const std::string& pattern, bool needs_weight) {
    const Tensor* other = nullptr;
    for (const Tensor& tensor : model.tensors) {
      if (!matches(pattern, tensor)) continue;
      if (!needs_weight || is_weight(tensor.role)) return;
      if (other == nullptr) other = &tensor;
    }
    throw InputError(option, " '", pattern, "' matches no weight tensor of ", model.name,
                     other != nullptr
                         ? concat(": the role of ", other->name, " is '", name(other->role), "'")
                         : "",
                     "; a pattern must match a whole name, such as ", example);
  };
  for (const std::string& pattern : options.select) require("`select`", pattern, true);
  for (const std::string& pattern : options.exclude) require("`exclude`", pattern, false);
}

void set_output_axis(int number, Tensor& tensor) {
  const int rank = static_cast<int>(tensor.shape.size());
  if (number < -rank || number >= rank) {
    throw InputError(tensor.location, " has no axis ", number, ": its shape is ",
                     io::shape_text(tensor.shape), "; change `output_axis` or `select`");
  }
  const io::Axes output{(number + rank) % rank};
  if (output == tensor.output) return;
  // The channel axes are the first two or the last two. For the middle one of three, the layer's
  // own axes tell which, or else the end that it is counted from.
  const bool are_last = tensor.axis_evidence.empty() && tensor.output.first == 0
                            ? number < 0
                            : std::max(tensor.output.first, tensor.input.first) > 1;
  const bool input_follows =
      output.first == 0 || (output.first == rank - 2 && (rank > 3 || are_last));
  tensor.output = output;
  tensor.input = {output.first + (input_follows ? 1 : -1)};
}

/// Whether a group is all that a layer takes from one input.
bool groups_are_inputs(Kind kind, const Tensor& tensor) {
  const Index per_output = tensor.elements() / tensor.output.length(tensor.shape);
  return kind == Kind::channels || (kind == Kind::columns && tensor.role != Role::depthwise &&
                                    per_output == tensor.input.length(tensor.shape));
}

std::vector<io::Companion> companions_of(const LassoOptions& options, const io::Model& model,
                                         const Tensor& tensor, Index outputs_before) {
  const Index outputs = tensor.output.length(tensor.shape);
  std::vector<io::Companion> companions = tensor.companions;
  std::erase_if(companions, [&](const io::Companion& companion) {
    const Tensor& other = model.tensors[companion.tensor];
    const bool is_part =
        outputs == outputs_before && 3 * other.elements() == outputs && is_hidden(tensor.role);
    return (other.elements() != outputs && !is_part) || matches_any(options.exclude, other);
  });
  return companions;
}

void require_changeable(const LassoOptions& options, const Chosen& choice) {
  const Tensor& tensor = *choice.tensor;
  if (tensor.coding == io::Coding::unreadable) {
    throw InputError(tensor.location, " is quantised in a way that gpudist cannot decode; use the ",
                     "model in floats or FP8, or leave such tensors out with `exclude`");
  }
  if (choice.changes && tensor.is_quantised() && options.prox && options.out_model) {
    throw InputError(tensor.location, " is ", tensor.type_name(),
                     ", which cannot hold shrunk weights ",
                     "without new scales; use `prune`, or the model in floats");
  }
}

/// A shard does not show which layers are the last, nor hold all of their biases.
void refuse_lone_shard(const io::Model& model) {
  if (model.is_folder || model.files[0].kind != io::FileKind::safetensors) return;
  if (const std::optional<std::string> index = io::index_of_shard(model.name)) {
    throw InputError(model.name, " is one shard of a model; give `in` ", *index,
                     ", or name its tensors with `select`");
  }
}

std::string counted_role(Index count, Role role) {
  if (role == Role::unknown) return counted(count, "tensor") + " of unknown role";
  if (role == Role::optimizer) return counted(count, "tensor") + " of optimizer state";
  return counted(count, name(role));
}

}  // namespace

std::vector<Chosen> choose_tensors(const LassoOptions& options, io::Model& model) {
  require_matches(options, model);
  const bool takes_any = model.is_single || !options.select.empty();
  if (options.out_model && !takes_any) refuse_lone_shard(model);
  std::vector<Chosen> chosen;
  for (Tensor& tensor : model.tensors) {
    if (!is_weight(tensor.role) || matches_any(options.exclude, tensor) ||
        (!options.select.empty() && !matches_any(options.select, tensor))) {
      continue;
    }
    const Index outputs = tensor.output.length(tensor.shape);
    if (options.output_axis) set_output_axis(*options.output_axis, tensor);
    const bool loses_input =
        tensor.is_first_layer && groups_are_inputs(options.choice.kind, tensor);
    Chosen& choice = chosen.emplace_back(Chosen{&tensor});
    choice.changes =
        options.changes_weights() && (takes_any || (is_hidden(tensor.role) && !loses_input));
    if (choice.changes && options.out_model && options.choice.kind == Kind::rows) {
      choice.companions = companions_of(options, model, tensor, outputs);
    }
    require_changeable(options, choice);
  }
  if (chosen.empty())
    throw InputError("`exclude` leaves no weight tensor of ", model.name,
                     "; change it or `select`");
  if (options.changes_weights() && std::ranges::none_of(chosen, &Chosen::changes)) {
    throw InputError(model.name, " has no hidden layer to change, only ", left_alone(model, chosen),
                     "; name the tensors with `select`, as in `select` '", chosen[0].tensor->name,
                     "' (`info()` shows their roles)");
  }
  return chosen;
}

std::string left_alone(const io::Model& model, const std::vector<Chosen>& chosen) {
  std::map<Role, Index> counts;
  Index first_layers = 0;
  for (const Chosen& choice : chosen) {
    if (!choice.changes)
      ++(is_hidden(choice.tensor->role) ? first_layers : counts[choice.tensor->role]);
  }
  Index loose_norms = 0;
  for (const Tensor& tensor : model.tensors) {
    if (tensor.role >= Role::mask && tensor.role <= Role::optimizer) ++counts[tensor.role];
    if (tensor.follows_no_layer) ++loose_norms;
  }
  std::vector<std::string> parts;
  if (first_layers > 0) parts.push_back(counted(first_layers, "first layer"));
  for (const auto& [role, count] : counts) parts.push_back(counted_role(count, role));
  const Index others =
      std::ranges::count_if(model.tensors, io::is_weight, &Tensor::role) - std::ssize(chosen);
  if (others > 0) parts.push_back(counted(others, "weight tensor") + " not selected");
  if (loose_norms > 0)
    parts.push_back(counted(loose_norms, "batch normalisation") + " after no known layer");
  return join(parts, ", ");
}

}  // namespace gpudist
