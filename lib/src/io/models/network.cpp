#include "io/models/network.hpp"

#include <algorithm>

namespace gpudist::io {
namespace {

enum Stage { kEntry, kEarly, kMiddle, kUnknown, kLate, kExit, kHead };

Stage stage_of(const Word& word) {
  if (word.means(Meaning::head) && !word.means(Meaning::inner)) return kHead;
  if (word.means(Meaning::entry)) return kEntry;
  if (word.means(Meaning::exit)) return kExit;
  if (word.means(Meaning::early)) return kEarly;
  if (word.means(Meaning::middle)) return kMiddle;
  return word.means(Meaning::late) ? kLate : kUnknown;
}

bool sorts_before(const Word* a, const Word* b) {
  return std::forward_as_tuple(stage_of(*a), a->stem, a->numbers, a->text) <
         std::forward_as_tuple(stage_of(*b), b->stem, b->numbers, b->text);
}

}  // namespace

Tensor* Module::find(Meaning meaning) const {
  for (const auto& [word, tensor] : parameters) {
    if (word->means(meaning)) return tensor;
  }
  return nullptr;
}

bool Module::is_named(Meaning meaning) const {
  if (kind != nullptr) return kind->means(meaning);
  const auto last =
      std::find_if(path.rbegin(), path.rend(), [](const Word* word) { return !word->is_number(); });
  return last != path.rend() && (*last)->means(meaning);
}

bool Module::lies_in(Meaning meaning) const {
  const auto means_it = [&](const Word* word) { return word->means(meaning); };
  return is_named(meaning) || std::ranges::any_of(path, means_it);
}

std::string Module::parent(std::size_t kept) const {
  std::string text;
  for (std::size_t part = 0; part + 1 < path.size(); ++part) {
    text += (part < kept ? path[part]->text : path[part]->stem) + ".";
  }
  return text;
}

Index Module::normalised() const {
  const Tensor* mean = find(Meaning::mean);
  return mean != nullptr && mean->role == Role::statistic ? mean->elements() : 0;
}

bool precedes(const Module& a, const Module& b) {
  if (a.position != b.position) return a.position < b.position;
  const auto [left, right] = std::ranges::mismatch(a.path, b.path);
  if (left == a.path.end() || right == b.path.end()) return false;
  const Word& first = **left;
  const Word& second = **right;
  if (first.stem == second.stem) {
    // Keras leaves out the first count. Elsewhere `fc` may as well come after `fc1`.
    return (a.outputs_last || !first.numbers.empty()) && first.numbers < second.numbers;
  }
  // In a U-Net, a bare `conv` is the last layer.
  const bool is_past_encoder =
      second.means(Meaning::waist) || second.means(Meaning::maybe_transposed);
  if (first.text == "conv" && is_past_encoder) return false;
  const Stage from = stage_of(first);
  const Stage to = stage_of(second);
  return from < to && (from == kEntry || to >= kExit || (from != kUnknown && to != kUnknown));
}

Path Network::path_of(const std::string& name) {
  Path path;
  for (const std::string& group : split(name, '/')) {
    for (const std::string& part : split(group, '.')) {
      if (!part.empty()) path.push_back(&words[part]);
    }
  }
  return path;
}

Module& Network::module(const std::string& name) {
  const auto [entry, is_new] = modules.try_emplace(name);
  if (is_new) entry->second = {name, path_of(name)};
  return entry->second;
}

Module& Network::add(const std::string& name, Tensor& tensor) {
  std::size_t start = name.find_last_of("./") + 1;
  std::string owner = name.substr(0, std::max<std::size_t>(start, 1) - 1);
  // torch.nn.MultiheadAttention holds a linear layer as two parameters of its own.
  constexpr std::string_view kJoined = "in_proj_";
  if (name.compare(start, kJoined.size(), kJoined) == 0) {
    start += kJoined.size();
    owner = name.substr(0, start - 1);
  }
  Module& found = module(owner);
  found.parameters.push_back({&words[name.substr(start)], &tensor});
  return found;
}

std::vector<Module*> Network::in_order() {
  std::vector<Module*> order;
  for (auto& [name, found] : modules) order.push_back(&found);
  std::ranges::stable_sort(order, [](const Module* a, const Module* b) {
    if (a->position != b->position) return a->position < b->position;
    return std::ranges::lexicographical_compare(a->path, b->path, sorts_before);
  });
  return order;
}

}  // namespace gpudist::io
