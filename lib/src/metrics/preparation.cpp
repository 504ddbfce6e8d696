#include "metrics/preparation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "gpudist/core/error.hpp"
#include "metrics/measure.hpp"
#include "runtime/rows.hpp"

namespace gpudist::metrics {
namespace {

using Values = std::span<double>;
using ConstValues = std::span<const double>;

void widen(ScalarType type, const std::uint8_t* row, Values out) {
  with_element_type(type, [&]<class T>(T) {
    const auto* values = reinterpret_cast<const T*>(row);
    std::transform(values, values + out.size(), out.begin(),
                   [](T value) { return static_cast<double>(value); });
  });
}

bool needs_probabilities(const Segment& segment) {
  return segment.preparation == Preparation::probability ||
         segment.preparation == Preparation::root_probability;
}

bool restricts_values(const Plan& plan, const Segment& segment) {
  return needs_probabilities(segment) ||
         (segment.preparation == Preparation::bits && is_float(plan.stored_type));
}

void check_row(const Plan& plan, ConstValues values, const std::string& name, Index row) {
  for (const Segment& segment : plan.segments) {
    if (!restricts_values(plan, segment)) continue;
    const bool are_bytes = !needs_probabilities(segment);
    for (Index i = segment.stored.first; i < segment.stored.first + segment.stored.count; ++i) {
      const double value = values[i];
      if (are_bytes ? value >= -128 && value <= 255 && value == std::trunc(value) : value >= 0) {
        continue;
      }
      throw InputError(name, ", row ", row, ", column ", i, ": ", value,
                       are_bytes ? " is no byte, as bits needs; give bits a range of packed bytes"
                                 : " is negative, but the metric compares probabilities; clip the "
                                   "values at 0, or choose another metric");
    }
  }
}

void unpack_bits(ConstValues bytes, Values out) {
  for (std::size_t bit = 0; bit < out.size(); ++bit) {
    out[bit] = (static_cast<int>(bytes[bit / 8]) >> (bit % 8)) & 1;
  }
}

void divide(Values values, double divisor) {
  for (double& value : values) value /= divisor;
}

void centre(Values values, ConstValues weights) {
  // Starting from one of the values leaves a constant row at exactly 0.
  const double origin = values[std::ranges::max_element(weights) - weights.begin()];
  for (double& value : values) value -= origin;
  const double mean = std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) /
                      std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& value : values) value -= mean;
}

void scale_to_unit_length(Values values, ConstValues weights) {
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (weights[i] != 1) values[i] *= std::sqrt(weights[i]);
    largest = std::max(largest, std::abs(values[i]));
  }
  divide(values, largest);  // keeps the squares in range
  divide(values, std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0)));
}

void whiten(const Segment& segment, Values values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double* factors = &segment.cholesky[i * values.size()];
    const double known = std::inner_product(factors, factors + i, values.begin(), 0.0);
    values[i] = (values[i] - segment.mean[i] - known) / factors[i];
  }
}

void prepare(const Segment& segment, ConstValues in, ConstValues weights, Values out) {
  const Preparation preparation = segment.preparation;
  if (preparation == Preparation::bits) return unpack_bits(in, out);
  std::ranges::copy(in, out.begin());
  if (preparation == Preparation::nonzero) {
    for (double& value : out) value = value != 0 ? 1 : 0;
  } else if (preparation == Preparation::degrees) {
    for (double& value : out) value *= std::numbers::pi / 180;
  } else if (preparation == Preparation::unit_length || preparation == Preparation::centred) {
    if (preparation == Preparation::centred) centre(out, weights);
    scale_to_unit_length(out, weights);
  } else if (needs_probabilities(segment)) {
    divide(out, std::accumulate(out.begin(), out.end(), 0.0));
    if (preparation == Preparation::probability) return;
    for (double& value : out) value = std::sqrt(value);
  } else if (preparation == Preparation::whitened) {
    whiten(segment, out);
  }
}

void prepare_row(const Plan& plan, ConstValues stored, Values scratch, std::uint8_t* out) {
  for (const Segment& segment : plan.segments) {
    const auto [first, count] = segment.prepared;
    prepare(segment, stored.subspan(segment.stored.first, segment.stored.count),
            ConstValues(plan.weights).subspan(first, count), scratch.subspan(first, count));
  }
  if (plan.type == ScalarType::float32) {
    std::ranges::copy(scratch, reinterpret_cast<float*>(out));
  } else {
    std::ranges::copy(scratch, reinterpret_cast<double*>(out));
  }
}

template <class T>
void pack_bits(const Segment& segment, const T* row, std::uint8_t* out) {
  const auto [first, count] = segment.stored;
  if (segment.preparation == Preparation::bits) {
    std::transform(row + first, row + first + count, out,
                   [](T byte) { return static_cast<int>(static_cast<double>(byte)) & 255; });
    return;
  }
  // Any order of the bits will do. This one vectorises.
  const Index bytes = divide_up(count, 8);
  std::fill_n(out, bytes, 0);
  for (int bit = 0; bit < 8; ++bit) {
    const T* values = row + first + bit * bytes;
    const auto mask = static_cast<std::uint8_t>(1 << bit);
    for (Index i = 0, end = std::min(bytes, count - bit * bytes); i < end; ++i) {
      if constexpr (std::is_arithmetic_v<T>) {
        out[i] |= values[i] != 0 ? mask : 0;
      } else {
        out[i] |= static_cast<double>(values[i]) != 0 ? mask : 0;
      }
    }
  }
}

bool keeps_rows(const Plan& plan) {
  const Segment& first = plan.segments[0];
  if (plan.ratio) {
    return first.preparation == Preparation::bits && !is_float(plan.stored_type) &&
           first.stored.count == plan.stored_columns;
  }
  return plan.type == plan.stored_type && plan.segments.size() == 1 &&
         first.stored.count == plan.stored_columns &&
         (first.preparation == Preparation::none || first.preparation == Preparation::standardised);
}

}  // namespace

void for_each_row(const Plan& plan, const RowSource& stored,
                  const std::function<void(Index row, ConstValues values)>& use) {
  std::vector<double> values(plan.stored_columns);
  for_each_step(stored, {0, stored.rows}, [&](Index first, DescriptorRows block) {
    for (Index i = 0; i < block.rows; ++i) {
      widen(plan.stored_type, block.row(i), values);
      use(first + i, values);
    }
  });
}

void check_values(const Plan& plan, const RowSource& stored, const std::string& name) {
  if (std::ranges::none_of(plan.segments, std::bind_front(restricts_values, std::cref(plan))))
    return;
  for_each_row(plan, stored,
               [&](Index row, ConstValues values) { check_row(plan, values, name, row); });
}

RowSource prepared(const Plan& plan, const RowSource& stored, const std::string& name) {
  if (keeps_rows(plan)) return stored;
  const auto read = [&plan, stored, name](Index first, Index count, std::uint8_t* out) {
    std::vector<double> values(plan.stored_columns);
    std::vector<double> scratch(plan.columns);
    for_each_step(stored, {first, count}, [&](Index start, RowBlock block) {
      for (Index i = 0; i < block.rows; ++i) {
        std::uint8_t* to = out + (start - first + i) * plan.row_bytes();
        if (!plan.ratio || restricts_values(plan, plan.segments[0])) {
          widen(plan.stored_type, block.row(i), values);
          check_row(plan, values, name, start + i);
        }
        if (plan.ratio) {
          with_element_type(plan.stored_type, [&]<class T>(T /*type*/) {
            pack_bits(plan.segments[0], reinterpret_cast<const T*>(block.row(i)), to);
          });
        } else {
          prepare_row(plan, values, scratch, to);
        }
      }
    });
  };
  return stored.derived(stored.rows, plan.row_bytes(), read);
}

}  // namespace gpudist::metrics
