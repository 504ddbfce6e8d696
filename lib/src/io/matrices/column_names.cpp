#include "io/matrices/matrix_source.hpp"

#include <algorithm>
#include <map>

#include "gpudist/core/error.hpp"
#include "io/files/table_choice.hpp"

namespace gpudist::io {
namespace {

/// Columns that share a name stay in their order.
std::multimap<std::string, Index> places_by_name(const ColumnNames& columns) {
  std::multimap<std::string, Index> places;
  for (const std::string& name : columns.names) places.emplace(header_key(name), places.size());
  return places;
}

}  // namespace

std::optional<std::vector<Index>> match_by_name(const ColumnNames& model,
                                                const std::string& model_file,
                                                const ColumnNames& other,
                                                const std::string& other_file,
                                                const std::string& remedy) {
  if (model.names.empty() || other.names.empty() || (model.are_chosen && other.are_chosen)) {
    return std::nullopt;
  }
  const auto wanted = places_by_name(model);
  const auto offered = places_by_name(other);
  const auto key = [](const auto& entry) -> const std::string& { return entry.first; };
  const auto [missing, extra] = std::ranges::mismatch(wanted, offered, {}, key, key);
  if (missing != wanted.end() || extra != offered.end()) {
    if (model.are_tentative || other.are_tentative) return std::nullopt;
    const bool is_missing =
        extra == offered.end() || (missing != wanted.end() && missing->first < extra->first);
    throw InputError(
        "only ", is_missing ? model_file : other_file, " has a column '",
        listed({is_missing ? model.names[missing->second] : other.names[extra->second]}),
        "': ", model_file, " has ", listed(model.names), ", and ", other_file, " has ",
        listed(other.names), "; ", remedy);
  }
  std::vector<Index> order(wanted.size());
  auto found = offered.begin();
  for (const auto& [name, place] : wanted) {
    order[place] = found++->second;
    const std::string& unit = model.units[place];
    const std::string& other_unit = other.units[order[place]];
    if (unit.empty() || other_unit.empty() || unit == other_unit) continue;
    throw InputError("the column '", model.names[place], "' is in ", unit, " in ", model_file,
                     " and in ", other_unit, " in ", other_file, "; convert one of them");
  }
  return std::ranges::is_sorted(order) ? std::nullopt : std::optional(order);
}

}  // namespace gpudist::io
