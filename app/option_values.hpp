#pragma once

#include <string>
#include <utility>
#include <vector>

#include "command_line.hpp"
#include "gpudist/core/error.hpp"

namespace gpudist::app {

// Each of these reads an option's text, or throws InputError saying what it expects.
std::string as_text(const std::string& text);
double as_number(const std::string& text);
double as_non_negative(const std::string& text);
double as_positive(const std::string& text);
bool as_yes_or_no(const std::string& text);
int as_count(const std::string& text);
/// "512M", "1.5G", "4096": bytes, with suffixes that count in 1024s.
Index as_size(const std::string& text);
/// "0/4".
Shard as_shard(const std::string& text);

/// Reads an option with `parse`, into a plain or an optional variable.
template <class Variable, class Parse>
OptionParser into(Variable& variable, Parse parse) {
  return [&variable, parse](const std::string& text) { variable = parse(text); };
}

/// Reads one of a few words, in any letter case.
template <class T>
auto one_of(std::vector<std::pair<std::string, T>> choices) {
  return [words = std::move(choices)](const std::string& text) {
    std::vector<std::string> names;
    for (const auto& [name, value] : words) {
      if (name == lower_case(text)) return value;
      names.push_back(name);
    }
    throw UnknownWord(names);
  };
}

/// The same for words in the order of an enumeration.
template <class T, class Words>
auto one_named(const Words& words) {
  std::vector<std::pair<std::string, T>> choices;
  choices.reserve(std::size(words));
  for (const char* word : words) choices.emplace_back(word, static_cast<T>(choices.size()));
  return one_of(choices);
}

}  // namespace gpudist::app
