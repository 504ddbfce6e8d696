#pragma once

#include <span>
#include <string_view>

#include "metrics/plan.hpp"

namespace gpudist::metrics {

inline constexpr Index kMaxExpressionLength = 4096;
inline constexpr int kMaxExpressionNesting = 64;

/// The rows that a metric is for.
struct RowLayout {
  ScalarType type = ScalarType::float32;  ///< uint8, int8, float16, float32 or float64
  Index columns = 0;
  std::span<const double> weights;  ///< one for each column, or none
  bool is_packed = false;    ///< hamming and the boolean metrics take each column as eight bits
  bool has_degrees = false;  ///< haversine takes degrees
  bool is_boolean = false;   ///< every value is 0 or 1
};

/// Throws InputError unless each column has one weight, finite and not negative.
void validate_weights(std::span<const double> weights, Index columns);

/// Parses and checks a metric's name or an expression. Throws InputError, with a caret under the
/// mistake. The plan is complete unless needs_statistics() says otherwise.
Plan compile(std::string_view expression, const RowLayout& layout);

}  // namespace gpudist::metrics
