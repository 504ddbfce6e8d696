// The kinds of model: each one's error, its minimal solver, and its least-squares rows. A solver
// takes a sample in each lane, and has no branch. See verifier_inl.hpp on how this is included.

template <class T>
struct Tie {
  T xa, ya, xb, yb;
};

/// A squared Sampson distance, as a fraction.
template <class T>
struct Error {
  T over, under;

  GPUDIST_LANE_FUNCTION auto is_within(float reach) const { return over < reach * under; }
};

struct Vector {
  Floats x, y, z;

  GPUDIST_LANE_FUNCTION Floats dot(const Vector& other) const {
    return x * other.x + y * other.y + z * other.z;
  }
  GPUDIST_LANE_FUNCTION Vector cross(const Vector& other) const {
    return {y * other.z - z * other.y, z * other.x - x * other.z, x * other.y - y * other.x};
  }
  GPUDIST_LANE_FUNCTION Vector times(Floats factor) const {
    return {x * factor, y * factor, z * factor};
  }
};

/// A solver's model in each lane, and the bits of the lanes where it is worth scoring.
struct Hypotheses {
  Matrix<Floats> model;
  unsigned sound;
};

/// A residual's derivatives by the model's entries, and then the residual.
using Row = std::array<Floats, 10>;

GPUDIST_LANE_FUNCTION Vector in_a(const Tie<Floats>& tie) { return {tie.xa, tie.ya, splat(1)}; }
GPUDIST_LANE_FUNCTION Vector in_b(const Tie<Floats>& tie) { return {tie.xb, tie.yb, splat(1)}; }

template <class Entry, class T>
GPUDIST_LANE_FUNCTION T row_times_a(const Matrix<Entry>& m, int row, const Tie<T>& tie) {
  return m[3 * row] * tie.xa + m[3 * row + 1] * tie.ya + m[3 * row + 2];
}

GPUDIST_LANE_FUNCTION Vector column_of(const Matrix<Floats>& m, int column) {
  return {m[column], m[3 + column], m[6 + column]};
}

/// Adds the product of a column and a row.
GPUDIST_LANE_FUNCTION void add_outer(Floats* m, const Vector& column, const Vector& row) {
  const std::array<Floats, 3> factors{column.x, column.y, column.z};
  GPUDIST_UNROLL
  for (int i = 0; i < 3; ++i) {
    m[3 * i] += factors[i] * row.x;
    m[3 * i + 1] += factors[i] * row.y;
    m[3 * i + 2] += factors[i] * row.z;
  }
}

/// x_b^T F x_a = 0.
struct Fundamental {
  static constexpr TwoView::Geometry kGeometry = TwoView::kFundamental;
  static constexpr int kSample = 7;
  static constexpr int kMostRounds = 256;

  /// The algebraic residual, and its derivatives by the four coordinates.
  template <class T>
  struct Residual {
    T value;
    Tie<T> slope;

    GPUDIST_LANE_FUNCTION Residual(const Matrix<float>& f, const Tie<T>& tie)
        : slope{f[0] * tie.xb + f[3] * tie.yb + f[6], f[1] * tie.xb + f[4] * tie.yb + f[7],
                row_times_a(f, 0, tie), row_times_a(f, 1, tie)} {
      value = slope.xb * tie.xb + slope.yb * tie.yb + row_times_a(f, 2, tie);
    }
    GPUDIST_LANE_FUNCTION Error<T> error() const {
      return {value * value, (slope.xa * slope.xa + slope.ya * slope.ya) +
                                 (slope.xb * slope.xb + slope.yb * slope.yb)};
    }
  };

  template <class T>
  GPUDIST_LANE_FUNCTION static Error<T> error(const Matrix<float>& f, const Tie<T>& tie) {
    return Residual<T>(f, tie).error();
  }

  /// At the nearest points that fit, which accounts for the change in the error's denominator.
  GPUDIST_LANE_FUNCTION static std::array<Row, 1> rows(const Matrix<float>& f,
                                                       const Tie<Floats>& tie) {
    const Residual<Floats> residual(f, tie);
    const Tie<Floats>& slope = residual.slope;
    const Floats weight = 1 / root(residual.error().under);
    Row row{};
    row[9] = residual.value * weight;
    const Floats shift = row[9] * weight;
    const Tie<Floats> nearest{tie.xa - shift * slope.xa, tie.ya - shift * slope.ya,
                              tie.xb - shift * slope.xb, tie.yb - shift * slope.yb};
    add_outer(row.data(), in_b(nearest).times(weight), in_a(nearest));
    return {row};
  }

  /// The seven-point method, with the first match as the origin of both images. Then F ends in 0,
  /// and the two entries before that can be the free ones, whatever the motion.
  GPUDIST_LANE_FUNCTION static std::array<Hypotheses, 3> solve(
      std::array<Tie<Floats>, kSample> ties) {
    const Tie<Floats> origin = ties[0];
    GPUDIST_UNROLL
    for (Tie<Floats>& tie : ties)
      tie = {tie.xa - origin.xa, tie.ya - origin.ya, tie.xb - origin.xb, tie.yb - origin.yb};
    const std::array<Matrix<Floats>, 2> pencil = null_space(ties);
    const Roots roots = singular_members(pencil);
    std::array<Hypotheses, 3> found;
    GPUDIST_UNROLL
    for (int i = 0; i < 3; ++i) {
      Matrix<Floats>& f = found[i].model;
      GPUDIST_UNROLL
      for (int j = 0; j < 9; ++j) f[j] = roots[i][0] * pencil[0][j] + roots[i][1] * pencil[1][j];
      found[i].sound = oriented(f, ties);
      GPUDIST_UNROLL
      for (int j = 0; j < 9; j += 3) f[j + 2] -= f[j] * origin.xa + f[j + 1] * origin.ya;
      GPUDIST_UNROLL
      for (int j = 0; j < 3; ++j) f[6 + j] -= f[j] * origin.xb + f[3 + j] * origin.yb;
    }
    return found;
  }

 private:
  using Roots = std::array<std::array<Floats, 2>, 3>;

  /// Without pivoting: the rare sample that needs it gives a model with few inliers.
  GPUDIST_LANE_FUNCTION static std::array<Matrix<Floats>, 2> null_space(
      const std::array<Tie<Floats>, kSample>& ties) {
    std::array<std::array<Floats, 8>, 6> rows;
    GPUDIST_UNROLL
    for (int i = 0; i < 6; ++i) {
      const auto& [xa, ya, xb, yb] = ties[i + 1];
      std::array<Floats, 8> row{xb * xa, xb * ya, xb, yb * xa, yb * ya, yb, xa, ya};
      GPUDIST_UNROLL
      for (int j = 0; j < i; ++j) {
        GPUDIST_UNROLL
        for (int k = j + 1; k < 8; ++k) row[k] -= row[j] * rows[j][k];
      }
      const Floats inverse = 1 / row[i];
      GPUDIST_UNROLL
      for (int k = i + 1; k < 8; ++k) rows[i][k] = row[k] * inverse;
    }
    std::array<Matrix<Floats>, 2> pencil{};
    GPUDIST_UNROLL
    for (int free = 0; free < 2; ++free) {
      Matrix<Floats>& f = pencil[free];
      f[6 + free] = splat(-1);
      GPUDIST_UNROLL
      for (int i = 5; i >= 0; --i) {
        f[i] = rows[i][6 + free];
        GPUDIST_UNROLL
        for (int k = i + 1; k < 6; ++k) f[i] -= rows[i][k] * f[k];
      }
    }
    return pencil;
  }

  /// The weights (s, t) for which s P + t Q is singular; NaN for those that are not real.
  GPUDIST_LANE_FUNCTION static Roots singular_members(const std::array<Matrix<Floats>, 2>& pencil) {
    const auto& [p, q] = pencil;
    const Vector pp = column_of(p, 0).cross(column_of(p, 1));
    const Vector pq = column_of(p, 0).cross(column_of(q, 1));
    const Vector qp = column_of(q, 0).cross(column_of(p, 1));
    const Vector qq = column_of(q, 0).cross(column_of(q, 1));
    const Vector mixed{pq.x + qp.x, pq.y + qp.y, pq.z + qp.z};
    const Floats sss = pp.dot(column_of(p, 2));
    const Floats sst = pp.dot(column_of(q, 2)) + mixed.dot(column_of(p, 2));
    const Floats stt = qq.dot(column_of(p, 2)) + mixed.dot(column_of(q, 2));
    const Floats ttt = qq.dot(column_of(q, 2));
    // The cubic is odd, so it changes its sign while either s / t or t / s goes from -1 to 1.
    const auto by_s = magnitude(sss + stt) > magnitude(sst + ttt);
    const Floats a = by_s ? sss : ttt;
    const Floats b = by_s ? sst : stt;
    const Floats c = by_s ? stt : sst;
    const Floats d = by_s ? ttt : sss;
    Floats x = splat(0);
    Floats step = a + c > 0 ? splat(0.5F) : splat(-0.5F);
    GPUDIST_UNROLL
    for (int halving = 0; halving < 8; ++halving) {
      x = ((a * x + b) * x + c) * x + d > 0 ? x - step : x + step;
      step *= 0.5F;
    }
    GPUDIST_UNROLL
    for (int i = 0; i < 2; ++i)
      x -= (((a * x + b) * x + c) * x + d) / ((3 * a * x + 2 * b) * x + c);
    const Floats linear = a * x + b;
    const Floats constant = linear * x + c;
    const Floats spread = root(linear * linear - 4 * a * constant);
    const Floats larger = -0.5F * (linear > 0 ? linear + spread : linear - spread);
    Roots roots{{{x, splat(1)}, {larger, a}, {constant, larger}}};
    GPUDIST_UNROLL
    for (auto& [s, t] : roots) {
      const Floats inverse = 1 / (magnitude(s) + magnitude(t));
      const Floats first = by_s ? s : t;
      t = (by_s ? t : s) * inverse;
      s = first * inverse;
    }
    return roots;
  }

  /// The lanes whose points can all lie in front of both cameras. That rules out most samples with
  /// a wrong match before they are scored.
  GPUDIST_LANE_FUNCTION static unsigned oriented(const Matrix<Floats>& f,
                                                 const std::array<Tie<Floats>, kSample>& ties) {
    const Vector one = column_of(f, 2).cross(column_of(f, 0));
    const Vector other = column_of(f, 2).cross(column_of(f, 1));
    const auto is_larger = one.dot(one) > other.dot(other);
    const Vector epipole{is_larger ? one.x : other.x, is_larger ? one.y : other.y,
                         is_larger ? one.z : other.z};
    unsigned positive = ~0U;
    unsigned negative = ~0U;
    GPUDIST_UNROLL
    for (const Tie<Floats>& tie : ties) {
      const Floats side = row_times_a(f, 0, tie) * (epipole.y - epipole.z * tie.yb) +
                          row_times_a(f, 1, tie) * (epipole.z * tie.xb - epipole.x);
      positive &= bits(side > 0);
      negative &= bits(side < 0);
    }
    return positive | negative;
  }
};

/// For a short search among the likeliest matches.
struct Guided : Fundamental {
  static constexpr int kMostRounds = 32;
};

/// x_b ~ H x_a.
struct Homography {
  static constexpr TwoView::Geometry kGeometry = TwoView::kHomography;
  static constexpr int kSample = 4;
  static constexpr int kMostRounds = 64;

  /// The two algebraic residuals, and their covariance if each coordinate has the variance 1.
  template <class T>
  struct Residual {
    T x, y, xx, xy, yy;

    GPUDIST_LANE_FUNCTION Residual(const Matrix<float>& h, const Tie<T>& tie) {
      const T depth = row_times_a(h, 2, tie);
      x = row_times_a(h, 0, tie) - tie.xb * depth;
      y = row_times_a(h, 1, tie) - tie.yb * depth;
      const T x_by_x = h[0] - tie.xb * h[6];
      const T x_by_y = h[1] - tie.xb * h[7];
      const T y_by_x = h[3] - tie.yb * h[6];
      const T y_by_y = h[4] - tie.yb * h[7];
      xx = x_by_x * x_by_x + x_by_y * x_by_y + depth * depth;
      xy = x_by_x * y_by_x + x_by_y * y_by_y;
      yy = y_by_x * y_by_x + y_by_y * y_by_y + depth * depth;
    }
  };

  template <class T>
  GPUDIST_LANE_FUNCTION static Error<T> error(const Matrix<float>& h, const Tie<T>& tie) {
    const auto [x, y, xx, xy, yy] = Residual<T>(h, tie);
    const T apart = xx * y - xy * x;
    const T determinant = xx * yy - xy * xy;
    // As a sum of squares, which rounding cannot make negative.
    return {x * x * magnitude(determinant) + apart * apart, xx * determinant};
  }

  GPUDIST_LANE_FUNCTION static std::array<Row, 2> rows(const Matrix<float>& h,
                                                       const Tie<Floats>& tie) {
    const auto [x, y, xx, xy, yy] = Residual<Floats>(h, tie);
    const Floats shared = xy / xx;
    const Floats first = 1 / root(xx);
    const Floats second = 1 / root(yy - shared * xy);
    std::array<Row, 2> found{};
    add_outer(found[0].data(), Vector{splat(1), splat(0), -tie.xb}.times(first), in_a(tie));
    add_outer(found[1].data(), Vector{-shared, splat(1), shared * tie.xb - tie.yb}.times(second),
              in_a(tie));
    found[0][9] = x * first;
    found[1][9] = (y - shared * x) * second;
    return found;
  }

  /// Takes the triangle of three points to its image, with the weights that place the fourth. They
  /// have one sign if the plane's points are all in front of both cameras.
  GPUDIST_LANE_FUNCTION static std::array<Hypotheses, 1> solve(
      const std::array<Tie<Floats>, kSample>& ties) {
    Hypotheses found{};
    unsigned positive = ~0U;
    unsigned negative = ~0U;
    GPUDIST_UNROLL
    for (int i = 0; i < 3; ++i) {
      const Tie<Floats>& one = ties[(i + 1) % 3];
      const Tie<Floats>& other = ties[(i + 2) % 3];
      const Vector edge = in_a(one).cross(in_a(other));
      const Floats weight =
          in_b(one).cross(in_b(other)).dot(in_b(ties[3])) / edge.dot(in_a(ties[3]));
      add_outer(found.model.data(), in_b(ties[i]).times(weight), edge);
      positive &= bits(weight > 0);
      negative &= bits(weight < 0);
    }
    found.sound = positive | negative;
    return {found};
  }
};

/// The fundamental matrices that agree with a plane. Two matches off the plane give the epipole.
struct Parallax : Fundamental {
  static constexpr int kSample = 2;
  static constexpr int kMostRounds = 16;

  Matrix<float> plane;

  GPUDIST_LANE_FUNCTION std::array<Hypotheses, 1> solve(
      const std::array<Tie<Floats>, kSample>& ties) const {
    const Vector epipole = line_of(ties[0]).cross(line_of(ties[1]));
    const Floats length = epipole.dot(epipole);
    Hypotheses found{{}, bits(length > 0)};
    GPUDIST_UNROLL
    for (int i = 0; i < 3; ++i) {
      const Vector column = epipole.times(1 / root(length))
                                .cross({splat(plane[i]), splat(plane[3 + i]), splat(plane[6 + i])});
      found.model[i] = column.x;
      found.model[3 + i] = column.y;
      found.model[6 + i] = column.z;
    }
    return {found};
  }

 private:
  GPUDIST_LANE_FUNCTION Vector line_of(const Tie<Floats>& tie) const {
    return in_b(tie).cross(
        {row_times_a(plane, 0, tie), row_times_a(plane, 1, tie), row_times_a(plane, 2, tie)});
  }
};

/// A line in one of the images. It is the fundamental matrix that ignores the other.
struct Line : Fundamental {
  static constexpr int kSample = 2;

  bool is_in_a;

  GPUDIST_LANE_FUNCTION std::array<Hypotheses, 1> solve(
      const std::array<Tie<Floats>, kSample>& ties) const {
    const Vector anywhere{splat(0), splat(0), splat(1)};
    Hypotheses found{{}, bits(anywhere.z > 0)};
    add_outer(found.model.data(), is_in_a ? anywhere : in_b(ties[0]).cross(in_b(ties[1])),
              is_in_a ? in_a(ties[0]).cross(in_a(ties[1])) : anywhere);
    return {found};
  }
};
