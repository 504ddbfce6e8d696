// One point's terms, and their derivatives by its place and its covariance, for both back ends.
// Include it as terms_inl.hpp is, with `Real`, constant(c), exponential(x) and root(x) defined.

template <int kDimensions, bool kFull>
struct PointTerms {
  static constexpr int kVariances = kFull ? kDimensions * kDimensions : 1;
  static constexpr int kValues = kDimensions + kVariances;

  Formula formula;
  std::array<Real, kValues> point;  ///< the coordinates, then the variances
  std::array<Real, 1 + kValues> sums;

  GPUDIST_TERM_FUNCTION void add(const double* other, const double* variances) {
    std::array<Real, kDimensions> apart;
    std::array<Real, kVariances> sum;
    for (int i = 0; i < kDimensions; ++i) apart[i] = point[i] - constant(other[i]);
    for (int i = 0; i < kVariances; ++i) sum[i] = point[kDimensions + i] + constant(variances[i]);
    std::array<Real, kVariances> inverse;
    const Real inverse_determinant = invert(sum, inverse);
    std::array<Real, kDimensions> pull;
    Real squared = constant(0);
    for (int i = 0; i < kDimensions; ++i) {
      pull[i] = inverse[kFull ? i * kDimensions : 0] * apart[kFull ? 0 : i];
      for (int j = 1; kFull && j < kDimensions; ++j)
        pull[i] = pull[i] + inverse[i * kDimensions + j] * apart[j];
      squared = squared + pull[i] * apart[i];
    }
    const Real rate = constant(formula == Formula::fusion2d ? 0.5 : 1);
    const Real power = constant(formula == Formula::plain ? 0 : 0.5);
    Real term = exponential(constant(0) - rate * squared);
    if (formula != Formula::plain) term = term * root(inverse_determinant);
    sums[0] = sums[0] + term;
    for (int i = 0; i < kDimensions; ++i) {
      sums[1 + i] = sums[1 + i] - constant(2) * rate * term * pull[i];
      // One variance stands for the whole diagonal.
      for (int j = kFull ? 0 : i; j < (kFull ? kDimensions : i + 1); ++j) {
        const int entry = kFull ? i * kDimensions + j : 0;
        Real& slope = sums[1 + kDimensions + entry];
        slope = slope + term * (rate * pull[i] * pull[j] - power * inverse[entry]);
      }
    }
  }

 private:
  /// Returns the inverse's determinant.
  GPUDIST_TERM_FUNCTION static Real invert(const std::array<Real, kVariances>& m,
                                           std::array<Real, kVariances>& inverse) {
    if constexpr (!kFull) {
      inverse[0] = constant(1) / m[0];
      return inverse[0] * inverse[0] * (kDimensions == 3 ? inverse[0] : constant(1));
    } else {
      if constexpr (kDimensions == 2) {
        inverse = {m[3], constant(0) - m[1], constant(0) - m[2], m[0]};
      } else {
        for (int i = 0; i < 9; ++i) {
          const int below = (i / 3 + 1) % 3 * 3;
          const int above = (i / 3 + 2) % 3 * 3;
          inverse[i] = m[below + (i + 1) % 3] * m[above + (i + 2) % 3] -
                       m[below + (i + 2) % 3] * m[above + (i + 1) % 3];
        }
      }
      Real determinant = constant(0);
      for (int i = 0; i < kDimensions; ++i) determinant = determinant + m[i] * inverse[i];
      const Real factor = constant(1) / determinant;
      for (Real& entry : inverse) entry = entry * factor;
      return factor;
    }
  }
};
