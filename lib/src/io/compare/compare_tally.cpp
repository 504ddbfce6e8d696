#include "io/compare/compare.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numbers>
#include <numeric>

namespace gpudist::io {
namespace {

std::string exact_text(ExactNumber value) {
  const auto rounded = static_cast<double>(value);
  const bool is_integer = value == std::floor(value) && std::abs(value) < 0x1p64L;
  return is_integer ? concat(std::fixed, std::setprecision(0), value) : shortest_text(rounded);
}

}  // namespace

void Tally::add_text(Index place, std::string_view expected, std::string_view got) {
  ++values_;
  if (expected == got || differing_++ > 0) return;
  first_place_ = place;
  first_values_ = expected_and_got(expected, got);
}

void Tally::add_number(Index place, ExactNumber expected, ExactNumber got) {
  ++values_;
  if (expected == got || (std::isnan(expected) && std::isnan(got))) return;
  const bool are_finite = std::isfinite(expected) && std::isfinite(got);
  const ExactNumber error = are_finite ? std::abs(got - expected) : HUGE_VALL;
  largest_ = std::max(largest_, error);
  squares_ += error * error;
  const bool is_near = error <= options_.atol + options_.rtol * std::abs(expected);
  if ((are_finite && !is_exact_ && is_near) || differing_++ > 0) return;
  first_place_ = place;
  first_values_ = concat("expected ", exact_text(expected), ", got ", exact_text(got));
}

std::string Tally::text(const std::string& name, const std::string& where) const {
  const std::string errors =
      concat(", largest error ", largest_, ", RMSE ", std::sqrt(squares_ / values_));
  return concat(name, ": ", differing_, " of ", values_, " values differ",
                largest_ > 0 ? errors : "", "; first at ", where, ": ", first_values_);
}

void align_rotation(std::span<const ExactNumber> expected, std::span<ExactNumber> got) {
  if (got.size() == 1) {
    constexpr ExactNumber kTurn = 2 * std::numbers::pi;  // the double that gpudist computes with
    const ExactNumber turns = std::round((got[0] - expected[0]) / kTurn);
    if (std::abs(turns) == 1) got[0] -= turns * kTurn;
  } else if (std::inner_product(got.begin(), got.end(), expected.begin(), 0.0L) < 0) {
    for (ExactNumber& value : got) value = -value;
  }
}

std::string expected_and_got(std::string_view expected, std::string_view got) {
  constexpr std::size_t kShown = 60;
  const std::size_t same = std::ranges::mismatch(expected, got).in1 - expected.begin();
  const std::size_t start = same < kShown ? 0 : same - kShown / 2;
  const auto excerpt = [&](std::string_view text) {
    std::string part(text.substr(start, kShown));
    std::ranges::replace_if(
        part, [](unsigned char letter) { return letter < ' '; }, '?');
    return concat(start > 0 ? "'..." : "'", part, text.size() > start + kShown ? "...'" : "'");
  };
  return concat("expected ", excerpt(expected), ", got ", excerpt(got));
}

}  // namespace gpudist::io
