#include "io/collections/pair_header.hpp"

#include <algorithm>
#include <vector>

#include "io/csv/csv_syntax.hpp"

namespace gpudist::io {
namespace {

constexpr std::array<std::string_view, 10> kNouns{"image", "img",      "file", "name",  "path",
                                                  "set",   "particle", "id",   "index", "idx"};
constexpr std::array kFirstRoles{"query", "first", "source"};
constexpr std::array kSecondRoles{"train", "second", "target",  "reference",
                                  "ref",   "db",     "database"};

struct Title {
  int rank = 0;  ///< the query's is the lower
  bool has_role = false;
  Index place = 0;
};

/// What is left of a title without its nouns says which side it is: a role, a letter or a digit.
std::optional<Title> title_in(std::string_view cell, Index place) {
  std::string rest = header_key(cell);
  if (parse_cell(rest)) return std::nullopt;  // more likely a mistaken image
  for (const std::string_view noun : kNouns) {
    if (const std::size_t at = rest.find(noun); at != std::string::npos)
      rest.erase(at, noun.size());
  }
  if (std::ranges::count(kFirstRoles, rest) > 0) return Title{0, true, place};
  if (std::ranges::count(kSecondRoles, rest) > 0) return Title{UINT8_MAX, true, place};
  const bool is_suffix = rest.size() == 1 && rest.find_first_of("012abij") == 0;
  return is_suffix ? std::optional(Title{rest[0], false, place}) : std::nullopt;
}

/// Beside one role, a plain `image` is the other.
bool is_noun(std::string_view cell) { return std::ranges::count(kNouns, header_key(cell)) > 0; }

}  // namespace

std::optional<PairHeader> pair_header(std::string_view line) {
  CsvCells cells;
  for (const char delimiter : {'\t', ',', ';', ' '}) {
    split_record(line, delimiter, cells);
    const Index width = filled_width(cells);
    std::vector<Title> found;
    for (Index place = 0; place < width; ++place) {
      if (const std::optional<Title> title = title_in(cells[place], place)) {
        found.push_back(*title);
      } else if (width == 2 && is_noun(cells[place])) {
        found.push_back({1, false, place});
      }
    }
    // A role outranks a suffix only where there is no pair of suffixes: image_a, image_b, query.
    if (found.size() > 2) std::erase_if(found, [](const Title& title) { return title.has_role; });
    // Prose is no header, whatever words it has.
    if (found.size() != 2 || (delimiter == ' ' && width > 3)) continue;
    std::ranges::stable_sort(found, {}, &Title::rank);
    const std::array places{found[0].place, found[1].place};
    return PairHeader{{std::string(cells[places[0]]), std::string(cells[places[1]])},
                      places,
                      width,
                      delimiter,
                      found[0].has_role || found[1].has_role};
  }
  return std::nullopt;
}

}  // namespace gpudist::io
