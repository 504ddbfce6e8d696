#include "reference/number_sets.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace gpudist::test {
namespace {

struct Traits {
  int bytes;
  double least;
  double most;
  double step;  ///< between neighbouring values, near 1
  double tiny;
};

Traits traits(Element element) {
  constexpr std::array<Traits, 5> kTraits{{{1, 0, 255, 0.02, 0.02},
                                           {1, -128, 127, 0.02, 0.02},
                                           {2, -65504, 65504, 1e-3, 1e-6},
                                           {4, -3e38, 3e38, 1e-7, 1e-41},
                                           {8, -1e150, 1e150, 2e-16, 1e-161}}};
  return kTraits.at(static_cast<std::size_t>(element));
}

template <class T>
T read(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(T value, std::vector<std::uint8_t>& bytes) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

double from_half(int bits) {
  const int exponent = std::max(bits / 1024 % 32, 1);
  return std::ldexp(bits % 32768 - 1024 * (exponent - 1), exponent - 25) * (bits < 32768 ? 1 : -1);
}

std::uint16_t to_half(double value) {
  const int exponent = std::ilogb(std::max(std::abs(value), 0x1p-14)) + 15;
  return std::lround(std::ldexp(std::abs(value), 25 - exponent)) + 1024L * (exponent - 1) +
         (value < 0 ? 32768 : 0);
}

/// Rows of Gaussian values: half are new, and half are an earlier row plus noise.
std::vector<double> gaussian_rows(std::int64_t rows, std::int64_t columns, Spread spread,
                                  double step, std::mt19937& random) {
  std::normal_distribution<double> normal;
  const bool has_few = spread == Spread::duplicated || spread == Spread::clustered;
  std::vector<double> values;
  for (std::int64_t row = 0; row < rows; ++row) {
    const bool is_new = row == 0 || random() % (has_few ? 40 : 2) == 0;
    const auto model = static_cast<std::int64_t>(random() % std::max<std::int64_t>(row, 1));
    double noise = std::abs(normal(random)) / 2;
    if (has_few) noise = spread == Spread::clustered ? 2 * step : 0;
    for (std::int64_t i = 0; i < columns; ++i) {
      values.push_back(is_new ? normal(random)
                              : values[model * columns + i] + noise * normal(random));
    }
  }
  return values;
}

void apply(Spread spread, Element element, std::vector<double>& row, std::mt19937& random) {
  const Traits type = traits(element);
  const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  const bool is_outlier = spread == Spread::outliers && random() % 20 == 0;
  const double outlier_size = std::pow(type.most, static_cast<double>(1 + random() % 8) / 8);
  for (std::size_t i = 0; i < row.size(); ++i) {
    double& value = row[i];
    if (spread == Spread::extreme) {
      value = (value > 0 ? 255 : 0) - (element == Element::int8 ? 128 : 0);
    } else if (spread == Spread::unit) {
      value = std::abs(value) / length * (type.bytes == 1 ? 512 : 1);
    } else {
      if (spread == Spread::shifted) value += 0.03 / type.step;
      if (spread == Spread::badly_scaled) value *= std::pow(type.step, i % 5 / 2.0 - 1);
      if (spread == Spread::tiny) value *= type.tiny;
      if (is_outlier) value *= outlier_size;
      if (type.bytes == 1) value = 40 * value + type.least + 128;
    }
  }
}

}  // namespace

std::int64_t NumberSet::row_bytes() const { return columns * traits(element).bytes; }

std::vector<double> NumberSet::values() const {
  std::vector<double> all;
  for (std::size_t at = 0; at < bytes.size(); at += traits(element).bytes) {
    if (element == Element::uint8) all.push_back(bytes[at]);
    if (element == Element::int8) all.push_back(read<std::int8_t>(&bytes[at]));
    if (element == Element::float16) all.push_back(from_half(read<std::uint16_t>(&bytes[at])));
    if (element == Element::float32) all.push_back(read<float>(&bytes[at]));
    if (element == Element::float64) all.push_back(read<double>(&bytes[at]));
  }
  return all;
}

NumberSet NumberSet::slice(std::int64_t first, std::int64_t count) const {
  const auto begin = bytes.begin() + first * row_bytes();
  return {element, columns, {begin, begin + count * row_bytes()}};
}

void NumberSet::append(const std::vector<double>& values) {
  for (const double wanted : values) {
    const double value = std::clamp(wanted, traits(element).least, traits(element).most);
    if (traits(element).bytes == 1) bytes.push_back(static_cast<std::uint8_t>(std::lround(value)));
    if (element == Element::float16) write(to_half(value), bytes);
    if (element == Element::float32) write(static_cast<float>(value), bytes);
    if (element == Element::float64) write(value, bytes);
  }
}

NumberSet random_numbers(Element element, std::int64_t rows, std::int64_t columns, Spread spread,
                         std::mt19937& random) {
  const std::vector<double> values =
      gaussian_rows(rows, columns, spread, traits(element).step, random);
  std::vector<std::int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  NumberSet set{element, columns};
  for (const std::int64_t row : order) {
    std::vector<double> one(values.begin() + row * columns, values.begin() + (row + 1) * columns);
    apply(spread, element, one, random);
    set.append(one);
  }
  return set;
}

}  // namespace gpudist::test
