#include "gpudist/core/types.hpp"

#include <string>

#include "gpudist/core/error.hpp"

namespace gpudist {

std::optional<UnitDecimal> UnitDecimal::parse(std::string_view text) {
  std::optional<std::int16_t> exponent = 0;
  if (const std::size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    exponent = parse_number<std::int16_t>(text.substr(mark + 1));
    if (!exponent) return std::nullopt;
    text = text.substr(0, mark);
  }
  std::string digits(text);
  std::int64_t shift = kPlaces + *exponent;
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    shift -= static_cast<std::int64_t>(digits.size() - point);
  }
  for (; shift < 0 && digits.size() > 1 && digits.back() == '0'; ++shift) digits.pop_back();
  if (digits.empty() || shift < 0) return std::nullopt;
  digits.append(static_cast<std::size_t>(shift), '0');
  const std::int64_t units = parse_number<std::int64_t>(digits).value_or(-1);
  if (units < 0 || units > kOne) return std::nullopt;
  return of_units(units);
}

UnitDecimal::UnitDecimal(double value) {
  const std::optional<UnitDecimal> exact = parse(shortest_text(value));
  if (!exact)
    throw InputError(value, " is no decimal from 0 to 1 with at most ", kPlaces, " places");
  units = exact->units;
}

double UnitDecimal::value() const {
  return parse_number<double>(concat(units, "e-", kPlaces)).value();
}

}  // namespace gpudist
