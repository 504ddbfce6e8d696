#include "io/collections/collection.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "io/collections/pair_header.hpp"
#include "io/csv/csv_table.hpp"

namespace gpudist::io {
namespace {

/// The numbers of one collection's members, by name.
class Directory {
 public:
  Directory(const Collection& collection, std::int32_t first_number, const char* noun)
      : collection_(collection), noun_(noun), first_(first_number) {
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

  /// Of the one at that place in its own collection.
  std::int32_t number(double place) const {
    if (!(place >= 0 && place < static_cast<double>(collection_.names.size())) ||
        place != std::floor(place)) {
      throw InputError(collection_.name, " has no ", noun_, " ", place);
    }
    return first_ + static_cast<std::int32_t>(place);
  }

  /// Whether `title` may be a slip for a name: img1 for img1.jpg, or for img01.jpg.
  bool resembles(std::string_view title) const {
    const auto stem = [](std::string_view name) {
      name.remove_prefix(name.rfind('/') + 1);
      const std::string key = header_key(name.substr(0, name.rfind('.')));
      return key.substr(0, key.find_last_not_of("0123456789") + 1);
    };
    return std::ranges::count(collection_.names, stem(title), stem) > 0;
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
  std::int32_t first_;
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

/// What lies above the pairs.
struct Head {
  Index last_line = 0;
  std::optional<PairHeader> header;
  std::vector<std::string> left_out;
};

/// The lines up to a header, or else Excel's hint. Without a header, a title cannot be told from a
/// mistyped pair, and is refused as one.
Head find_head(const InputFile& file, const Directory& first, const Directory& second) {
  const auto is_image = [&](std::string_view cell) { return first.has(cell) || second.has(cell); };
  const auto is_slip = [&](const std::string& title) {
    return first.resembles(title) || second.resembles(title);
  };
  Head head;
  Index titles = 0;
  bool has_unknown_pair = false;
  CsvCursor lines(file, ' ');
  while (const CsvRecord* line = lines.next()) {
    const CsvCells cells = names_in(trimmed(line->text), first, second);
    if (line->line == 1 && line->text.starts_with("sep=")) head.last_line = 1;
    if (cells.empty() || line->line == head.last_line) continue;
    if (std::ranges::any_of(cells, is_image)) break;
    if (const std::optional<PairHeader> header = pair_header(trimmed(line->text))) {
      if (!header->has_roles &&
          (has_unknown_pair || std::ranges::any_of(header->titles, is_slip))) {
        break;
      }
      head = {line->line, header, {"the header"}};
      if (titles > 0) head.left_out.insert(head.left_out.begin(), counted(titles, "title line"));
      if (header->width > 2) head.left_out.push_back(counted(header->width - 2, "other column"));
      break;
    }
    has_unknown_pair = has_unknown_pair || cells.size() == 2;
    ++titles;
  }
  return head;
}

/// The query's name and the other; none for a line without a pair.
CsvCells pair_in(std::string_view line, const std::optional<PairHeader>& header,
                 const Directory& first, const Directory& second) {
  const bool is_swapped = header && header->places[0] > header->places[1];
  CsvCells names = is_swapped ? names_in(line, second, first) : names_in(line, first, second);
  if (names.empty() || !header) return names;
  if (header->width > 2) split_record(line, header->delimiter, names);
  if (std::ssize(names) <= std::ranges::max(header->places) ||
      filled_width(names) > header->width) {
    return names;
  }
  return {names[header->places[0]], names[header->places[1]]};
}

PairList pairs_in(const Array& numbers, const Directory& first, const Directory& second) {
  if (numbers.columns() != 2) throw InputError("`pairs` in memory are P x 2 numbers");
  PairList pairs;
  for (Index row = 0; row < numbers.rows(); ++row) {
    pairs.add({first.number(numbers.at(row, 0)), second.number(numbers.at(row, 1))});
  }
  return pairs;
}

PairList pairs_in(const Source& source, const Directory& first, const Directory& second) {
  const InputFile file = open_input(source);
  if (file.kind == FileKind::memory) return pairs_in(file.arrays[0], first, second);
  if (file.kind != FileKind::text) {
    throw InputError(file.name, " is ", file.description, ", but a list of pairs is text with two ",
                     first.noun(), " names on each line");
  }
  const Head head = find_head(file, first, second);
  PairList pairs;
  std::unordered_set<Index> seen;
  CsvCursor lines(file, ' ');
  while (const CsvRecord* line = lines.next()) {
    if (line->line <= head.last_line) continue;
    const CsvCells names = pair_in(trimmed(line->text), head.header, first, second);
    if (names.empty()) continue;
    if (names.size() != 2) {
      throw InputError(file.name, ", line ", line->line, ": expected two ", first.noun(),
                       " names, found ", names.size(), "; put a name that has spaces in double ",
                       "quotes, or name two columns query and train in a header");
    }
    const ImagePair pair{first.number(names[0], file, line->line),
                         second.number(names[1], file, line->line)};
    const auto [low, high] = std::minmax(pair.a, pair.b);
    if (seen.insert((Index{low} << 32) + high).second) pairs.add(pair);
  }
  if (head.header && seen.empty()) {
    throw InputError(file.name, ", line ", head.last_line, ": '", head.header->titles[0], "' and '",
                     head.header->titles[1], "' name no ", first.noun(), "s, and are not a header ",
                     "with pairs below it; write two ", first.noun(), " names on each line");
  }
  remark_left_out(file.policy, file.name, head.left_out);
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
