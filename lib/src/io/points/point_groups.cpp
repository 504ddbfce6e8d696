#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>

#include "io/csv/csv_syntax.hpp"
#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

/// Makes one set for each label, in rising order. Rows keep their order within a set.
template <class Labels>
void gather(const Labels& labels, const std::string& title, StoredPoints& points) {
  constexpr Index kMostListed = 8;
  std::map<typename Labels::value_type, std::vector<Index>> sets;
  for (Index row = 0; row < std::ssize(labels); ++row) sets[labels[row]].push_back(row);
  std::vector<std::string> listed;
  points.offsets = {0};
  for (const auto& [label, rows] : sets) {
    points.order.insert(points.order.end(), rows.begin(), rows.end());
    points.offsets.push_back(std::ssize(points.order));
    points.names.push_back(concat(std::setprecision(17), label));
    if (std::ssize(listed) < kMostListed) listed.push_back(points.names.back());
  }
  if (std::ssize(sets) > kMostListed) listed.emplace_back("...");
  points.notes.push_back(concat("sets in the order of '", title, "': ", join(listed, ", ")));
}

}  // namespace

void split_by_labels(const Record& labels, StoredPoints& points) {
  if (!labels.is_vector() || labels.size() != points.count()) {
    throw InputError(labels.name, " has the shape ", shape_text(labels.shape), ", but there are ",
                     counted(points.count(), "point"), "; give one label for each");
  }
  const auto require = [&](const auto& values, auto is_missing) {
    const auto missing = std::ranges::find_if(values, is_missing);
    if (missing == values.end()) return;
    throw InputError(points.place(missing - values.begin()), " has no value for '", labels.title,
                     "'; give it one or remove the row");
  };
  const std::vector<std::string> texts = labels.texts ? labels.texts() : std::vector<std::string>();
  const auto is_number = [](const std::string& text) { return parse_cell(text).has_value(); };
  if (labels.texts && std::ranges::none_of(texts, is_number)) {
    require(texts, [](const std::string& text) { return text.empty(); });
    return gather(texts, labels.title, points);
  }
  const Numbers numbers = labels.read();
  require(numbers, [](double number) { return !std::isfinite(number); });
  gather(numbers, labels.title, points);
}

}  // namespace gpudist::io
