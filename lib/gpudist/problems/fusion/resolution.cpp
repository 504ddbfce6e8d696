// Fourier ring correlation between two halves of a fusion, at the usual threshold of 1/7.

#include <algorithm>
#include <bit>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "gpudist/problems/fusion.hpp"

namespace gpudist {
namespace {

using Complex = std::complex<float>;

/// Counts of points in a square or a cube: one half's in the real part, the other's in the
/// imaginary part, so that one transform serves both.
class Halves {
 public:
  Halves(const PointSets& sets, const Fused& fused)
      : dimensions_(sets.dimensions), width_(3 * fused.radius) {
    const double most = dimensions_ == 2 ? 1024 : 128;
    side_ = static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(std::clamp(2 * width_ / fused.sigma, 32.0, most))));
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

  double width() const { return width_; }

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
      const double place = (point[i] / width_ + 0.5) * side_;
      if (!(place >= 0 && place < side_)) return;
      cell = cell * side_ + static_cast<Index>(place);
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
  double width_;
  int side_;
  std::vector<Complex> cells_;
};

}  // namespace

std::optional<double> resolution_of(const PointSets& sets, const Fused& fused) {
  constexpr double kThreshold = 1.0 / 7;
  // A regular structure has rings without signal, which their neighbours bridge.
  constexpr Index kNeighbours = 2;
  if (std::ranges::count(fused.inlier, 1) < 2) return std::nullopt;
  Halves halves(sets, fused);
  const std::vector<std::array<double, 3>> rings = halves.ring_sums();
  double before = 1;
  for (Index ring = 1; ring < std::ssize(rings); ++ring) {
    std::array<double, 3> sums{};
    for (Index near = std::max<Index>(1, ring - kNeighbours);
         near < std::min(ring + kNeighbours + 1, std::ssize(rings)); ++near) {
      std::ranges::transform(sums, rings[near], sums.begin(), std::plus());
    }
    const double correlation = sums[0] > 0 ? sums[0] / std::sqrt(sums[1] * sums[2]) : 0;
    if (correlation < kThreshold) {
      return halves.width() /
             (static_cast<double>(ring) - (kThreshold - correlation) / (before - correlation));
    }
    before = correlation;
  }
  return halves.width() / static_cast<double>(rings.size());
}

}  // namespace gpudist
