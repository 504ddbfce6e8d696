#pragma once

#include <string>
#include <string_view>

namespace gpudist::metrics {

/// An expression as a stream of names, numbers and symbols.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { next(); }

  /// Empty at the end.
  std::string_view current() const { return text_.substr(start_, end_ - start_); }
  std::size_t position() const { return start_; }
  bool is_name() const;
  bool is_number() const;

  void next();
  /// Moves on if the current token is `symbol`.
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);

  /// Throws InputError, showing the text with a caret under `position`.
  [[noreturn]] void refuse(std::size_t position, const std::string& cause) const;

 private:
  char at(std::size_t position) const { return position < text_.size() ? text_[position] : '\0'; }

  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

}  // namespace gpudist::metrics
