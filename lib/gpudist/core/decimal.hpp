#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpudist {

/// A number from 0 to 1, held exactly as it was typed; no double equals 0.55.
struct UnitDecimal {
  static constexpr int kPlaces = 18;
  static constexpr std::int64_t kOne = 1'000'000'000'000'000'000;

  std::int64_t units = 0;  ///< the value times kOne

  /// Reads "0.8", ".8" or "8e-1". Empty for other text, other values and more than kPlaces places.
  static std::optional<UnitDecimal> parse(std::string_view text);

  UnitDecimal complement() const { return {kOne - units}; }

  /// The nearest double.
  double value() const;
};

}  // namespace gpudist
