#include "metrics/tokens.hpp"

#include <algorithm>
#include <cctype>

#include "gpudist/core/error.hpp"

namespace gpudist::metrics {
namespace {

bool is_digit(unsigned char letter) { return std::isdigit(letter) != 0; }
bool is_letter(unsigned char letter) { return std::isalpha(letter) != 0 || letter == '_'; }
bool is_space(unsigned char letter) { return std::isspace(letter) != 0; }

}  // namespace

bool Tokens::is_name() const { return is_letter(at(start_)); }
bool Tokens::is_number() const { return is_digit(at(start_)) || at(start_) == '.'; }

void Tokens::next() {
  start_ = end_;
  while (is_space(at(start_))) ++start_;
  end_ = start_;
  if (is_name()) {
    while (is_letter(at(end_)) || is_digit(at(end_))) ++end_;
  } else if (is_number()) {
    while (is_digit(at(end_)) || at(end_) == '.') ++end_;
    if (at(end_) == 'e' || at(end_) == 'E') {
      end_ += at(end_ + 1) == '+' || at(end_ + 1) == '-' ? 2 : 1;
      while (is_digit(at(end_))) ++end_;
    }
  } else if (start_ < text_.size()) {
    const std::string_view two = text_.substr(start_, 2);
    end_ += two == "<=" || two == ">=" || two == "==" || two == "!=" || two == "**" ? 2 : 1;
  }
}

bool Tokens::accept(std::string_view symbol) {
  if (current() != symbol) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view symbol) {
  if (!accept(symbol)) refuse(start_, concat("expected '", symbol, "'"));
}

void Tokens::refuse(std::size_t position, const std::string& cause) const {
  constexpr std::size_t kContext = 60;
  const std::size_t first = position - std::min(position, kContext);
  std::string shown(text_.substr(first, 2 * kContext));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  throw InputError("in the metric, at character ", position + 1, ": ", cause, "\n  ", shown, "\n  ",
                   std::string(position - first, ' '), "^");
}

}  // namespace gpudist::metrics
