#include "io/files/table_choice.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist {

std::optional<Slice> Slice::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view first = trimmed(text.substr(0, colon));
  const std::string_view last = trimmed(text.substr(colon + 1));
  const Slice slice{parse_number<Index>(first), parse_number<Index>(last)};
  const bool is_sound = (slice.from || first.empty()) && (slice.to || last.empty());
  return is_sound ? std::optional(slice) : std::nullopt;
}

std::string Slice::text() const {
  return concat(from ? std::to_string(*from) : "", ":", to ? std::to_string(*to) : "");
}

Range Slice::of(Index count) const {
  const auto place = [count](Index end) {
    return std::clamp<Index>(end < 0 ? end + count : end, 0, count);
  };
  const Index first = place(from.value_or(0));
  return {first, std::max<Index>(place(to.value_or(count)) - first, 0)};
}

std::vector<Index> TableChoice::columns_of(const std::string& table, Index count,
                                           const std::vector<std::string>& names) const {
  std::vector<std::string> keys(names.size());
  std::ranges::transform(names, keys.begin(), header_key);
  std::vector<Index> places;
  for (const std::string& item : columns) {
    const std::string start = concat(field("columns"), " ", item, ": ", table);
    const auto named = std::ranges::find(keys, header_key(item));
    std::optional<Slice> slice = Slice::parse(item);
    if (const auto place = parse_number<Index>(item); place && *place >= -count && *place < count) {
      slice = {*place, *place == -1 ? count : *place + 1};
    }
    if (named != keys.end()) {
      const Index place = named - keys.begin();
      if (std::ranges::count(keys, *named) > 1 || (slice && slice->of(count).first != place)) {
        throw InputError(start, " has two columns that this may mean; write a range, such as ",
                         place, ":", place + 1);
      }
      slice = {place, place + 1};
    }
    if (!slice || slice->of(count).count == 0 || slice->to > count) {
      throw InputError(start, " has ", counted(count, "column"), ", counted from 0",
                       names.empty() ? ", and no names for them" : ": " + listed(names));
    }
    const Range range = slice->of(count);
    for (Index place = range.first; place < range.end(); ++place) places.push_back(place);
  }
  return places;
}

Range TableChoice::rows_of(const std::string& table, Index count) const {
  const Range range = rows.value_or(Slice{}).of(count);
  if (range.count > 0 || count == 0) return range;
  throw InputError(field("rows"), " ", rows->text(), " leaves none of the ", counted(count, "row"),
                   " of ", table);
}

void TableChoice::refuse_for(const std::string& input) const {
  if (!is_given()) return;
  throw InputError(given_field(), " is for text tables, and ", input, " is none; leave it out");
}

std::string header_key(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](unsigned char byte) { return byte <= ' ' || byte == '_'; });
  return key;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr Index kMost = 12;
  const Index count = std::ssize(names);
  std::string text = join({names.begin(), names.begin() + std::min(count, kMost)}, ", ");
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' '; }, ' ');
  return count <= kMost ? text : concat(text, " and ", count - kMost, " more");
}

}  // namespace gpudist
