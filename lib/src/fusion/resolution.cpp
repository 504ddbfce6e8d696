// Fourier ring correlation between two halves of a fusion, at the usual threshold of 1/7.

#include <algorithm>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "fusion/fusion.hpp"

namespace gpudist {
namespace {

using Complex = std::complex<float>;

/// Counts of points in a square or a cube: one half's in the real part, the other's in the
/// imaginary part, so that one transform serves both.
class Halves {
 public:
  /// Points within `field` wrap round into a box of `width`, which only thins out the frequencies.
  Halves(const PointSets& sets, const Fused& fused, double field, double width)
      : dimensions_(sets.dimensions),
        field_(field),
        width_(width),
        side_(dimensions_ == 2 ? 256 : 64) {
    cells_.resize(Index{side_} * side_ * (dimensions_ == 2 ? 1 : side_));
    Complex half(1, 0);
    for (Index set = 0; set < sets.sets(); ++set) {
      if (fused.inlier[set] == 0) continue;
      for (Index row = sets.first_of(set); row < sets.first_of(set + 1); ++row) {
        add(sets.points + row * dimensions_, half);
      }
      half = Complex(1, 1) - half;
    }
  }

  /// For each ring: the sums of F conj(G), |F|^2 and |G|^2.
  std::vector<std::array<double, 3>> ring_sums() {
    transform();
    std::vector<std::array<double, 3>> rings(side_ / 2);
    for (Index cell = 0; cell < std::ssize(cells_); ++cell) {
      Index opposite = 0;
      Index squared = 0;
      for (Index stride = 1; stride < std::ssize(cells_); stride *= side_) {
        const Index wave = cell / stride % side_;
        opposite += (side_ - wave) % side_ * stride;
        squared += std::min(wave, side_ - wave) * std::min(wave, side_ - wave);
      }
      const Index ring = std::lround(std::sqrt(squared));
      if (ring >= std::ssize(rings)) continue;
      const std::complex<double> first = cells_[cell] + std::conj(cells_[opposite]);
      const std::complex<double> second = cells_[cell] - std::conj(cells_[opposite]);
      // `second` is i G.
      rings[ring][0] += first.real() * second.imag() - first.imag() * second.real();
      rings[ring][1] += std::norm(first);
      rings[ring][2] += std::norm(second);
    }
    return rings;
  }

 private:
  void add(const double* point, Complex half) {
    Index cell = 0;
    for (int i = 0; i < dimensions_; ++i) {
      if (!(std::abs(point[i]) < field_ / 2)) return;
      cell = cell * side_ + static_cast<Index>((point[i] + field_ / 2) / width_ * side_) % side_;
    }
    cells_[cell] += half;
  }

  void transform() {
    Eigen::FFT<float> fft;
    std::vector<Complex> line(side_);
    std::vector<Complex> spectrum(side_);
    for (Index stride = 1; stride < std::ssize(cells_); stride *= side_) {
      for (Index index = 0; index < std::ssize(cells_) / side_; ++index) {
        Complex* first = &cells_[index / stride * stride * side_ + index % stride];
        for (int i = 0; i < side_; ++i) line[i] = first[i * stride];
        fft.fwd(spectrum.data(), line.data(), side_);
        for (int i = 0; i < side_; ++i) first[i * stride] = spectrum[i];
      }
    }
  }

  int dimensions_;
  double field_;
  double width_;
  int side_;
  std::vector<Complex> cells_;
};

/// The ring, with a fraction, at which the correlation first falls to the threshold.
std::optional<double> crossing_of(const std::vector<std::array<double, 3>>& rings) {
  constexpr double kThreshold = 1.0 / 7;
  // A regular structure has rings without signal, which their neighbours bridge.
  constexpr Index kNeighbours = 2;
  double before = 1;
  for (Index ring = 1; ring < std::ssize(rings); ++ring) {
    std::array<double, 3> sums{};
    for (Index near = std::max<Index>(1, ring - kNeighbours);
         near < std::min(ring + kNeighbours + 1, std::ssize(rings)); ++near) {
      std::ranges::transform(sums, rings[near], sums.begin(), std::plus());
    }
    const double correlation = sums[0] > 0 ? sums[0] / std::sqrt(sums[1] * sums[2]) : 0;
    if (correlation < kThreshold) {
      return static_cast<double>(ring) - (kThreshold - correlation) / (before - correlation);
    }
    before = correlation;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> resolution_of(const PointSets& sets, const Fused& fused) {
  constexpr int kMostHalvings = 8;
  // Nearer to the grid's limit, aliasing and the rings' one-sided neighbours bias the curve.
  constexpr double kTrustedShare = 0.8;
  if (std::ranges::count(fused.inlier, 1) < 2) return std::nullopt;
  const double field = 3 * fused.radius;
  for (int halvings = 0; halvings <= kMostHalvings; ++halvings) {
    const double width = std::ldexp(field, -halvings);
    const auto rings = Halves(sets, fused, field, width).ring_sums();
    const std::optional<double> ring = crossing_of(rings);
    if (ring && *ring < kTrustedShare * static_cast<double>(rings.size())) return width / *ring;
  }
  return std::nullopt;
}

}  // namespace gpudist
