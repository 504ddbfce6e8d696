#include "lasso/output.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/floats.hpp"

namespace gpudist {
namespace {

/// Between two values it interpolates, as numpy.quantile does.
double quantile(std::span<double> values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<Index>(place);
  std::ranges::nth_element(values, below);
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), place - std::floor(place));
}

}  // namespace

void write_report_row(const io::Tensor& tensor, const GroupResults& results, double zero_below,
                      io::CsvWriter& csv) {
  const std::span<double> norms = results.norms;
  std::string shape = io::shape_text(tensor.shape);
  std::erase(shape, ' ');
  const Index zero_groups =
      count_zeros(ScalarType::float64, norms.data(), std::ssize(norms), zero_below);
  const auto at = [&](double share) { return quantile(norms, share); };
  csv.row(tensor.name, shape, tensor.type_name(), norms.size(), zero_groups, tensor.elements(),
          results.zero_elements, at(0), at(0.25), at(0.5), at(0.75), at(1), results.penalty);
}

Index count_zeros(ScalarType type, const void* values, Index count, double zero_below) {
  const double bound = std::max(zero_below, std::numeric_limits<double>::denorm_min());
  return visit_float(type, [&]<class T>(T /*zero*/) {
    // Magnitudes rise with their bits, which compare without a conversion.
    using Bits = BitsOf<T>;
    constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1;
    Bits end = 0;  // the least whose magnitude reaches the bound
    for (Bits bit = kMagnitude / 2 + 1; bit > 0; bit /= 2) {
      const auto below = static_cast<Bits>(end + bit - 1);
      if (static_cast<double>(std::bit_cast<T>(below)) < bound) end += bit;
    }
    const std::span all(static_cast<const T*>(values), count);
    return static_cast<Index>(std::ranges::count_if(
        all, [&](T value) { return (std::bit_cast<Bits>(value) & kMagnitude) < end; }));
  });
}

}  // namespace gpudist
