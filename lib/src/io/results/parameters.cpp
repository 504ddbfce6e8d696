#include "io/results/stored_results.hpp"

#include <algorithm>
#include <optional>

#include "io/hdf5/hdf5_members.hpp"
#include "io/results/hdf5_result_group.hpp"
#include "metrics/builtin.hpp"
#include "metrics/tokens.hpp"

namespace gpudist::io {
namespace {

Attribute read_parameter(const Hdf5Object& group, const std::string& name) {
  if (std::optional<std::string> text = group.text_attribute(name.c_str())) return *text;
  const std::optional<Index> integer = group.integer_attribute(name.c_str());
  if (!integer) return "neither one number nor one text";
  const hdf5::Handle attribute(H5Aopen(group.open().id(), name.c_str(), H5P_DEFAULT));
  if (H5Tget_class(hdf5::Handle(H5Aget_type(attribute.id())).id()) != H5T_FLOAT) return *integer;
  double number = 0;
  if (H5Aread(attribute.id(), H5T_NATIVE_DOUBLE, &number) < 0) group.refuse_damaged();
  return number;
}

Attributes read_named(const Hdf5Object& group, const std::set<std::string>& names) {
  Attributes parameters;
  for (const std::string& name : names) parameters[name] = read_parameter(group, name);
  return parameters;
}

std::vector<std::string> metric_tokens(const Attributes& parameters) {
  std::vector<std::string> words;
  const std::string metric = parameter_text(parameters, "metric");
  for (metrics::Tokens tokens(metric); !tokens.current().empty(); tokens.next()) {
    words.push_back(lower_case(tokens.current()));
  }
  return words;
}

std::string usual_spelling(const std::string& token) {
  if (const auto number = parse_number<double>(token)) return shortest_text(*number);
  if (token == "**") return "^";
  if (token == "tanimoto") return "jaccard";  // the parameter `packed` tells them apart
  for (const metrics::Builtin& metric : metrics::builtins()) {
    if (metric.alias == token) return std::string(metric.name);
  }
  return token;
}

/// Empty for a parameter that is absent and has no default.
std::optional<std::string> value_text(const Attributes& parameters, const std::string& name) {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) {
    if (name == "degrees") return "0";
    if (name != "packed") return std::nullopt;
    return std::ranges::count(metric_tokens(parameters), "tanimoto") > 0 ? "1" : "0";
  }
  if (const auto* number = std::get_if<double>(&entry->second)) return shortest_text(*number);
  return std::visit([](const auto& other) { return concat(other); }, entry->second);
}

}  // namespace

Attributes read_parameters(const Hdf5Object& group) {
  return read_named(group, hdf5::earlier_result(group.open().id()).attributes);
}

Attributes read_attributes(const Hdf5Object& object) {
  return read_named(object, hdf5::attribute_names(object.open().id()));
}

std::string parameter_text(const Attributes& parameters, const std::string& name) {
  return value_text(parameters, name).value_or("none");
}

std::vector<std::string> differing_parameters(const Attributes& first, const Attributes& second) {
  std::set<std::string> names{"packed"};  // which a metric may imply
  for (const Attributes* side : {&first, &second}) {
    for (const auto& [name, value] : *side) names.insert(name);
  }
  std::erase_if(names, [&](const std::string& name) {
    if (name != "metric") return value_text(first, name) == value_text(second, name);
    return std::ranges::equal(metric_tokens(first), metric_tokens(second), {}, usual_spelling,
                              usual_spelling);
  });
  return {names.begin(), names.end()};
}

}  // namespace gpudist::io
