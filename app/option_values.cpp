#include "option_values.hpp"

#include <cmath>
#include <string_view>

namespace gpudist::app {

std::string as_text(const std::string& text) {
  if (text.empty()) throw InputError("the value is empty");
  return text;
}

double as_number(const std::string& text) {
  const std::optional<double> number = parse_number<double>(text);
  if (!number || !std::isfinite(*number)) throw InputError("expected a number, such as 2.5");
  return *number;
}

double as_non_negative(const std::string& text) {
  const double number = as_number(text);
  if (number < 0) throw InputError("expected 0 or more");
  return number;
}

double as_positive(const std::string& text) {
  const double number = as_number(text);
  if (number <= 0) throw InputError("expected a number above 0");
  return number;
}

bool as_yes_or_no(const std::string& text) {
  // A config file may write these as TOML's booleans.
  if (text == "true" || text == "false") return text == "true";
  return one_of<bool>({{"yes", true}, {"no", false}})(text);
}

int as_count(const std::string& text) {
  const std::optional<int> count = parse_number<int>(text);
  if (!count || *count < 1) throw InputError("expected a whole number, 1 or more");
  return *count;
}

Index as_size(const std::string& text) {
  constexpr std::string_view kPrefixes = "kmgt";
  std::string digits = lower_case(text);
  if (digits.ends_with("ib")) digits.erase(digits.size() - 2, 1);
  if (digits.ends_with('b')) digits.pop_back();
  int exponent = 0;
  if (!digits.empty() && kPrefixes.find(digits.back()) != std::string_view::npos) {
    exponent = 10 * static_cast<int>(kPrefixes.find(digits.back()) + 1);
    digits.pop_back();
  }
  const double bytes = std::ldexp(parse_number<double>(trimmed(digits)).value_or(0), exponent);
  if (!(bytes >= 1 && bytes < 0x1p62)) throw InputError("expected a size, such as 512M or 8G");
  return static_cast<Index>(bytes);
}

Shard as_shard(const std::string& text) {
  const std::vector<std::string> numbers = split(text, '/');
  const auto number = [&](std::size_t i) {
    return numbers.size() == 2 ? parse_number<int>(trimmed(numbers[i])).value_or(-1) : -1;
  };
  const Shard shard{number(0), number(1)};
  if (shard.index < 0 || shard.count < 1) throw InputError("expected I/N, such as 0/4");
  if (shard.index >= shard.count) {
    throw InputError("parts count from 0, so the last is ", shard.count - 1, "/", shard.count);
  }
  return shard;
}

}  // namespace gpudist::app
