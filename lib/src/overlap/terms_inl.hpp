// The arithmetic of the terms and their derivatives, for both back ends.
//
// Highway compiles a function once per instruction set only if its text is in that set's namespace,
// so this file has no guard, includes or namespace. Include it inside one that sees
// gpudist::overlap, after site.hpp and <numbers>, with GPUDIST_TERM_FUNCTION and GPUDIST_UNROLL
// defined. `Math` gives
//   Real                                  a number or a vector, with + - and *
//   constant(c), larger(x, y), reciprocal(x), reciprocal_root(x)
//   add_term(sum, x, y, weight)           sum + weight * 2^(-x y), or sum if that underflows

template <class K, class Math>
class Terms {
 public:
  using Real = typename Math::Real;
  using RealSite = Site<K, Real>;
  /// The cost, then the gradient divided by 2 ln 2: its rotations, then its shifts.
  using Sums = std::array<Real, K::kColumns>;

  GPUDIST_TERM_FUNCTION explicit Terms(const Math& math) : math_(math) {}

  /// Adds the terms of two points of a with one of b. Isotropic terms share a reciprocal.
  GPUDIST_TERM_FUNCTION void add_two(Sums& first_sums, Sums& second_sums, const RealSite& first,
                                     const RealSite& second, const RealSite& b) const {
    if constexpr (K::kSpread == Spread::isotropic && (kDimensions == 2 || !K::kWeighted)) {
      const Real first_variance = first.variance(0) + b.variance(0);
      const Real second_variance = second.variance(0) + b.variance(0);
      const Real shared = math_.reciprocal(first_variance * second_variance);
      const Real first_inverse = shared * second_variance;
      const Real second_inverse = shared * first_variance;
      add_isotropic(first_sums, first, b, first_inverse, first_inverse);
      add_isotropic(second_sums, second, b, second_inverse, second_inverse);
    } else {
      add(first_sums, first, b);
      add(second_sums, second, b);
    }
  }

 private:
  static constexpr int kDimensions = K::kDimensions;
  static constexpr int kTurns = K::kColumns - 1 - kDimensions;
  using Vector = std::array<Real, kDimensions>;

  /// S = L D L', which stays accurate for long, thin covariances where cofactors do not.
  struct Factors {
    std::array<Vector, kDimensions> lower;
    Vector inverse_pivots;
    Real determinant;

    GPUDIST_TERM_FUNCTION Vector forward(Vector x) const {
      GPUDIST_UNROLL
      for (int i = 1; i < kDimensions; ++i) {
        GPUDIST_UNROLL
        for (int j = 0; j < i; ++j) x[i] = x[i] - lower[i][j] * x[j];
      }
      return x;
    }

    GPUDIST_TERM_FUNCTION Vector backward(Vector x) const {
      GPUDIST_UNROLL
      for (int i = kDimensions - 1; i >= 0; --i) {
        GPUDIST_UNROLL
        for (int j = i + 1; j < kDimensions; ++j) x[i] = x[i] - lower[j][i] * x[j];
      }
      return x;
    }

    GPUDIST_TERM_FUNCTION Vector divide(Vector x) const {
      GPUDIST_UNROLL
      for (int i = 0; i < kDimensions; ++i) x[i] = x[i] * inverse_pivots[i];
      return x;
    }
  };

  GPUDIST_TERM_FUNCTION static Real dot(const Vector& x, const Vector& y) {
    Real sum = x[0] * y[0];
    GPUDIST_UNROLL
    for (int i = 1; i < kDimensions; ++i) sum = sum + x[i] * y[i];
    return sum;
  }

  GPUDIST_TERM_FUNCTION static Vector difference(const RealSite& a, const RealSite& b) {
    Vector d;
    GPUDIST_UNROLL
    for (int i = 0; i < kDimensions; ++i) {
      d[i] = a.at(i) - b.at(i);
      if constexpr (K::kWide) d[i] = d[i] + (a.rounding(i) - b.rounding(i));
    }
    return d;
  }

  GPUDIST_TERM_FUNCTION void add(Sums& sums, const RealSite& a, const RealSite& b) const {
    if constexpr (K::kSpread == Spread::isotropic) {
      const Real root = math_.reciprocal_root(a.variance(0) + b.variance(0));
      add_isotropic(sums, a, b, root * root, root * root * root);
    } else if constexpr (K::kSpread == Spread::per_axis) {
      add_per_axis(sums, a, b);
    } else {
      add_full(sums, a, b);
    }
  }

  /// Adds weight * 2^(-x y) to the cost; with a gradient, returns that term.
  GPUDIST_TERM_FUNCTION Real add_cost(Sums& sums, Real x, Real y, Real weight) const {
    if constexpr (!K::kWeighted) weight = math_.constant(1);
    if constexpr (K::kGradient) {
      const Real term = math_.add_term(math_.constant(0), x, y, weight);
      sums[0] = sums[0] + term;
      return term;
    } else {
      return sums[0] = math_.add_term(sums[0], x, y, weight);
    }
  }

  /// Adds a force along the shift, and its moment when it acts at `lever`.
  GPUDIST_TERM_FUNCTION static void add_force(Sums& sums, const Vector& lever, Real size,
                                              Vector force) {
    GPUDIST_UNROLL
    for (int i = 0; i < kDimensions; ++i) {
      force[i] = force[i] * size;
      sums[1 + kTurns + i] = sums[1 + kTurns + i] + force[i];
    }
    GPUDIST_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      const auto [i, j] = Unit::plane_of<K>(turn);
      sums[1 + turn] = sums[1 + turn] + lever[i] * force[j] - lever[j] * force[i];
    }
  }

  GPUDIST_TERM_FUNCTION void add_isotropic(Sums& sums, const RealSite& a, const RealSite& b,
                                           Real inverse, Real weight) const {
    const Vector d = difference(a, b);
    [[maybe_unused]] const Real term = add_cost(sums, dot(d, d), inverse, weight);
    if constexpr (K::kGradient) {
      Vector lever;
      GPUDIST_UNROLL
      for (int i = 0; i < kDimensions; ++i) lever[i] = b.at(i);
      add_force(sums, lever, term * inverse, d);
    }
  }

  GPUDIST_TERM_FUNCTION void add_per_axis(Sums& sums, const RealSite& a, const RealSite& b) const {
    const Vector d = difference(a, b);
    // q is a sum of fractions; bring them to one denominator, which is det S.
    Real numerator = d[0] * d[0];
    Real determinant = a.variance(0) + b.variance(0);
    GPUDIST_UNROLL
    for (int i = 1; i < kDimensions; ++i) {
      const Real variance = a.variance(i) + b.variance(i);
      numerator = numerator * variance + d[i] * d[i] * determinant;
      determinant = determinant * variance;
    }
    if constexpr (K::kWeighted) {
      const Real root = math_.reciprocal_root(determinant);
      add_cost(sums, numerator, root * root, root);
    } else {
      add_cost(sums, numerator, math_.reciprocal(determinant), determinant);
    }
  }

  GPUDIST_TERM_FUNCTION Factors factor(const RealSite& a, const RealSite& b) const {
    Factors factors;
    GPUDIST_UNROLL
    for (int i = 0; i < kDimensions; ++i) {
      const Real diagonal = a.covariance(i, i) + b.covariance(i, i);
      Real pivot = diagonal;
      Vector scaled;
      GPUDIST_UNROLL
      for (int j = 0; j < i; ++j) {
        scaled[j] = a.covariance(i, j) + b.covariance(i, j);
        GPUDIST_UNROLL
        for (int k = 0; k < j; ++k) scaled[j] = scaled[j] - scaled[k] * factors.lower[j][k];
        factors.lower[i][j] = scaled[j] * factors.inverse_pivots[j];
        pivot = pivot - scaled[j] * factors.lower[i][j];
      }
      // Turning a covariance of extreme shape can round it to a singular one.
      if (i > 0 && !K::kSingle) pivot = math_.larger(pivot, diagonal * math_.constant(1e-16));
      factors.inverse_pivots[i] = math_.reciprocal(pivot);
      factors.determinant = i == 0 ? pivot : factors.determinant * pivot;
    }
    return factors;
  }

  // With u = S^-1 d and C the covariance of b, turning C adds C u to the lever, and changes
  // 1 / sqrt(det S) by the antisymmetric part of S^-1 C.
  GPUDIST_TERM_FUNCTION void add_full(Sums& sums, const RealSite& a, const RealSite& b) const {
    const Factors factors = factor(a, b);
    const Vector y = factors.forward(difference(a, b));
    const Real weight = K::kWeighted ? math_.reciprocal_root(factors.determinant) : y[0];
    [[maybe_unused]] const Real term =
        add_cost(sums, dot(y, factors.divide(y)), math_.constant(1), weight);
    if constexpr (K::kGradient) {
      const Vector u = factors.backward(factors.divide(y));
      Vector lever;
      std::array<Vector, kDimensions> solved;
      GPUDIST_UNROLL
      for (int i = 0; i < kDimensions; ++i) {
        Vector column;
        GPUDIST_UNROLL
        for (int j = 0; j < kDimensions; ++j) column[j] = b.covariance(i, j);
        lever[i] = b.at(i) + dot(column, u);
        solved[i] = factors.backward(factors.divide(factors.forward(column)));
      }
      add_force(sums, lever, term, u);
      const Real scaled = term * math_.constant(std::numbers::log2e / 2);
      GPUDIST_UNROLL
      for (int turn = 0; turn < (K::kWeighted ? kTurns : 0); ++turn) {
        const auto [i, j] = Unit::plane_of<K>(turn);
        sums[1 + turn] = sums[1 + turn] - scaled * (solved[i][j] - solved[j][i]);
      }
    }
  }

  const Math& math_;
};
