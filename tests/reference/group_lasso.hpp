#pragma once

// The group lasso by its definition, in long double. It shares no code with the product.

#include <cstdint>
#include <vector>

namespace gpudist::test {

struct NaiveLasso {
  std::vector<double> weights;
  std::vector<std::int32_t> labels;  ///< each weight's group, or -1
  std::int64_t groups = 0;
  double lambda = 1;
  bool sqrt_size = false;
  double l1 = 0;
  bool prox = false;
};

struct NaiveLassoResult {
  std::vector<long double> norms;
  std::vector<long double> strengths;  ///< lambda * u
  std::vector<long double> remaining;  ///< the norms after the soft threshold and the prox
  long double penalty = 0;
  std::vector<long double> gradient;
  std::vector<long double> shrunk;  ///< before any pruning
};

NaiveLassoResult naive_lasso(const NaiveLasso& problem);

/// The labels of a matrix's blocks, in row-major order.
std::vector<std::int32_t> block_labels(std::int64_t rows, std::int64_t columns,
                                       std::int64_t block_rows, std::int64_t block_columns);

/// The finite float of 16 bits, of which `fraction_bits` are the fraction.
double decode_16_bits(std::uint16_t bits, int fraction_bits);

}  // namespace gpudist::test
