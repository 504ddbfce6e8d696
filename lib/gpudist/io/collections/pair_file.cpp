#include "gpudist/io/collections/pair_file.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "gpudist/io/csv/csv_table.hpp"
#include "gpudist/io/input_policy.hpp"

namespace gpudist::io {
namespace {

/// The numbers of one collection's members, by name.
class Directory {
 public:
  Directory(const Collection& collection, std::int32_t first_number, const char* noun)
      : collection_(collection), noun_(noun) {
    for (const std::string& name : collection.names) {
      const auto [entry, is_new] = numbers_.emplace(name, first_number++);
      if (!is_new) entry->second = kAmbiguous;
    }
  }

  const char* noun() const { return noun_; }
  bool has(std::string_view cell) const { return numbers_.contains(unescaped(cell)); }

  std::int32_t number(std::string_view cell, const InputFile& file, Index line) const {
    const std::string name = unescaped(cell);
    const auto found = numbers_.find(name);
    if (found == numbers_.end()) {
      throw InputError(file.name, ", line ", line, ": ", collection_.name, " has no ", noun_, " '",
                       name, "'; its ", noun_, "s have names like '", most_like(name), "'");
    }
    if (found->second == kAmbiguous) {
      throw InputError(file.name, ", line ", line, ": ", collection_.name, " has several images ",
                       "named '", name, "'; give each a name of its own");
    }
    return found->second;
  }

 private:
  static constexpr std::int32_t kAmbiguous = -1;

  /// The usual mistakes are a missing folder and a missing extension.
  const std::string& most_like(const std::string& name) const {
    const auto is_like = [&](const std::string& other) {
      return other.find(name) != std::string::npos || name.find(other) != std::string::npos;
    };
    const auto like = std::ranges::find_if(collection_.names, is_like);
    return like != collection_.names.end() ? *like : collection_.names[0];
  }

  const Collection& collection_;
  const char* noun_;
  std::unordered_map<std::string_view, std::int32_t> numbers_;
};

/// Splits at white space or, for names with spaces and for spreadsheets, at a tab, a comma or a
/// semicolon: at the first that gives two known names, or failing that two names. No cells stand
/// for a line without a pair.
CsvCells names_in(std::string_view line, const Directory& first, const Directory& second) {
  if (line.find_first_not_of(" \t,;\"") == std::string_view::npos) return {};
  CsvCells best;
  CsvCells cells;
  for (const char delimiter : {' ', '\t', ',', ';'}) {
    split_record(line, delimiter, cells);
    std::erase(cells, std::string_view());
    if (cells.size() == 2 && first.has(cells[0]) && second.has(cells[1])) return cells;
    if (best.size() != 2 && (cells.size() > best.size() || cells.size() == 2)) best = cells;
  }
  return line.starts_with('#') && !first.has(best[0]) ? CsvCells() : best;
}

/// "image_a", "Query", "name1", or "a". Bare numbers are more likely mistaken images.
bool names_a_column(std::string_view cell) {
  constexpr std::array kWords{"",      "image", "img",   "name",   "file",   "set",    "particle",
                              "query", "train", "first", "second", "source", "target", "reference"};
  const std::string key = header_key(cell);
  const std::string stem = key.substr(0, key.find_last_not_of("012ab") + 1);
  return key.size() <= stem.size() + 1 && !parse_cell(key) && std::ranges::count(kWords, stem) > 0;
}

/// The two titles, which may have spaces; none unless the line is a header.
CsvCells header_in(std::string_view line) {
  CsvCells titles;
  for (const char delimiter : {' ', '\t', ',', ';'}) {
    split_record(line, delimiter, titles);
    std::erase(titles, std::string_view());
    if (titles.size() == 2 && std::ranges::all_of(titles, names_a_column)) return titles;
  }
  return {};
}

/// "img1" and "a" may as well be mistaken images.
bool is_plain_title(std::string_view title) {
  const std::string key = header_key(title);
  return key.size() > 1 && key.find_first_of("012") == std::string::npos;
}

/// Lines count from 1.
struct Preamble {
  Index last_line = 0;
  bool has_header = false;
  std::vector<Index> doubtful_lines;
};

/// The lines up to a header, or else Excel's hint. Without a header, or if it has two words, a
/// title cannot be told from a mistyped pair.
Preamble find_preamble(const std::vector<std::string>& lines, const Directory& first,
                       const Directory& second) {
  const auto is_image = [&](std::string_view cell) { return first.has(cell) || second.has(cell); };
  const Index hint = !lines.empty() && lines[0].starts_with("sep=") ? 1 : 0;
  std::vector<Index> doubtful;
  for (Index line = hint + 1; line <= std::ssize(lines); ++line) {
    const CsvCells cells = names_in(trimmed(lines[line - 1]), first, second);
    if (cells.empty()) continue;
    if (std::ranges::any_of(cells, is_image)) break;
    if (const CsvCells titles = header_in(lines[line - 1]); !titles.empty()) {
      if (!std::ranges::all_of(titles, is_plain_title)) doubtful.push_back(line);
      return {line, true, doubtful};
    }
    if (cells.size() == 2) break;
    doubtful.push_back(line);
  }
  return {.last_line = hint};
}

PairList pairs_in(const Source& source, const Directory& first, const Directory& second) {
  const InputFile file = open_input(source);
  if (file.kind != FileKind::text) {
    throw InputError(file.name, " is ", file.description, ", but a list of pairs is text with two ",
                     first.noun(), " names on each line");
  }
  PairList pairs;
  std::unordered_set<Index> seen;
  const std::vector<std::string> lines = split(read_text(file), '\n');
  const Preamble preamble = find_preamble(lines, first, second);
  for (Index line = preamble.last_line + 1; line <= std::ssize(lines); ++line) {
    const CsvCells names = names_in(trimmed(lines[line - 1]), first, second);
    if (names.empty()) continue;
    if (names.size() != 2) {
      throw InputError(file.name, ", line ", line, ": expected two ", first.noun(),
                       " names, found ", names.size(),
                       "; put a name that has spaces in double quotes");
    }
    const ImagePair pair{first.number(names[0], file, line), second.number(names[1], file, line)};
    const auto [low, high] = std::minmax(pair.a, pair.b);
    if (seen.insert((Index{low} << 32) + high).second) pairs.add(pair);
  }
  if (preamble.has_header && seen.empty()) {
    throw InputError(file.name, ", line ", preamble.last_line, ": '",
                     trimmed(lines[preamble.last_line - 1]), "' names no ", first.noun(),
                     "s, and is not a header with pairs below it; ", "write two ", first.noun(),
                     " names on each line");
  }
  for (const Index line : preamble.doubtful_lines) {
    input_policy().warn(concat(file.name, ", line ", line, ": '", trimmed(lines[line - 1]),
                               "' names no ", first.noun(), "s, and is skipped as a heading"));
  }
  return pairs;
}

}  // namespace

PairList read_pairs(const Source& source, const Collection& images, const Collection* train) {
  const Directory first(images, 0, "image");
  if (train == nullptr) return pairs_in(source, first, first);
  const Directory second(*train, static_cast<std::int32_t>(images.names.size()), "image");
  return pairs_in(source, first, second);
}

PairList read_set_pairs(const Source& source, const std::string& collection, Index sets) {
  if (sets == 0) throw InputError(collection, " has no sets to pair");
  Collection numbered{collection};
  for (Index set = 0; set < sets; ++set) numbered.names.push_back(std::to_string(set));
  const Directory directory(numbered, 0, "set");
  return pairs_in(source, directory, directory);
}

}  // namespace gpudist::io
