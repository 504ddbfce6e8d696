#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "gpudist/core/text.hpp"
#include "gpudist/io/compare/compare.hpp"
#include "gpudist/io/scalars.hpp"

namespace gpudist::io {

/// The differences within one dataset or column.
class Tally {
 public:
  explicit Tally(const CompareOptions& options) : options_(options) {}

  void add_equal(Index count) { values_ += count; }

  void add_text(std::string_view expected, std::string_view got) {
    ++values_;
    if (expected != got) ++unequal_texts_;
  }

  void add_number(ExactNumber expected, ExactNumber got, bool are_integers) {
    ++values_;
    all_integers_ = all_integers_ && are_integers;
    if (expected == got || (std::isnan(expected) && std::isnan(got))) return;
    const bool are_finite = std::isfinite(expected) && std::isfinite(got);
    const ExactNumber error = are_finite ? std::abs(got - expected) : HUGE_VALL;
    ++unequal_;
    if (!are_finite || error > options_.absolute + options_.relative * std::abs(expected)) {
      ++beyond_tolerance_;
    }
    largest_ = std::max(largest_, error);
    squares_ += error * error;
  }

  /// Adds a line to `comparison` if anything differs.
  void report(const std::string& name, Comparison& comparison) const {
    const Index differing = unequal_texts_ + (all_integers_ ? unequal_ : beyond_tolerance_);
    if (differing == 0) return;
    const std::string errors =
        concat(", largest error ", largest_, ", RMSE ", std::sqrt(squares_ / values_));
    comparison.differences.push_back(concat(name, ": ", differing, " of ", values_,
                                            " values differ", unequal_ > 0 ? errors : ""));
  }

 private:
  CompareOptions options_;
  Index values_ = 0;
  Index unequal_texts_ = 0;
  // A CSV column's type, and so which of these two counts, is known only at its end.
  Index unequal_ = 0;
  Index beyond_tolerance_ = 0;
  bool all_integers_ = true;
  ExactNumber largest_ = 0;
  ExactNumber squares_ = 0;
};

}  // namespace gpudist::io
