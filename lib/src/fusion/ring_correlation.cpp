// Fourier ring correlation between two halves of a fusion, at the usual threshold of 1/7.

#include <algorithm>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "core/parallel.hpp"
#include "fusion/resolution.hpp"
#include "fusion/symmetry.hpp"

namespace gpudist::fusion {
namespace {

using Complex = std::complex<float>;
/// For each ring: the sums of F conj(G), |F|^2 and |G|^2.
using Rings = std::vector<std::array<double, 3>>;

/// Counts of points in a square or a cube: one half's in the real part, the other's in the
/// imaginary part, so that one transform serves both.
class Halves {
 public:
  /// Points within `field` wrap round into a box of `width`, which only thins out the frequencies.
  Halves(int dimensions, double field, double width)
      : dimensions_(dimensions), field_(field), width_(width), side_(dimensions_ == 2 ? 256 : 64) {
    cells_.resize(Index{side_} * side_ * (dimensions_ == 2 ? 1 : side_));
  }

  void add(const Particles& particles, const Model& model, const Motion& turn, Complex half) {
    const PointSets& sets = particles.job.sets;
    for (const Member& member : model.inliers()) {
      const auto weight = static_cast<float>(particles.weight_of(member.set));
      const Motion pose = turn * member.pose;
      for (Index row = sets.first_of(member.set); row < sets.first_of(member.set + 1); ++row) {
        Motion::Vector point{};
        std::copy_n(sets.points + row * dimensions_, dimensions_, point.begin());
        add(pose(point), weight * half);
      }
    }
  }

  Rings ring_sums() {
    transform();
    Rings rings(side_ / 2);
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
  void add(const Motion::Vector& point, Complex half) {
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

/// From ring 0 on.
std::vector<double> curve_of(std::span<const Rings> draws) {
  // A regular structure has rings without signal, which their neighbours bridge.
  constexpr Index kNeighbours = 2;
  const Index rings = std::ssize(draws[0]);
  std::vector<double> curve{1};
  for (Index ring = 1; ring < rings; ++ring) {
    std::array<double, 3> sums{};
    for (Index near = std::max<Index>(1, ring - kNeighbours);
         near < std::min(ring + kNeighbours + 1, rings); ++near) {
      for (const Rings& draw : draws)
        std::ranges::transform(sums, draw[near], sums.begin(), std::plus());
    }
    curve.push_back(sums[1] * sums[2] > 0 ? sums[0] / std::sqrt(sums[1] * sums[2]) : 0);
  }
  return curve;
}

}  // namespace

void correlate(const Particles& particles, const Model& first, const Model& second,
               Structure& structure) {
  constexpr double kThreshold = 1.0 / 7;
  constexpr int kMostHalvings = 8;
  constexpr int kMostTurns = 8;
  // Nearer to the grid's limit, aliasing and the rings' one-sided neighbours bias the curve.
  constexpr double kTrustedShare = 0.8;
  const double field = 3 * structure.radius;
  for (int halvings = 0; halvings <= kMostHalvings && !structure.resolution; ++halvings) {
    const double width = std::ldexp(field, -halvings);
    // A few small sites leave much to chance. Each symmetric turn of one half is another draw.
    std::vector<Rings> draws(std::min(first.symmetry(), kMostTurns));
    parallel_for(std::ssize(draws), particles.threads, [&](Index steps) {
      Halves halves(particles.dimensions, field, width);
      halves.add(particles, first, symmetry_turn(static_cast<int>(steps), first.symmetry()),
                 {1, 0});
      halves.add(particles, second, {}, {0, 1});
      draws[steps] = halves.ring_sums();
    });
    const std::vector<double> curve = curve_of(draws);
    structure.frc.clear();
    for (std::size_t i = 0; i < curve.size(); ++i) {
      const auto ring = static_cast<double>(i);
      structure.frc.insert(structure.frc.end(), {ring / width, curve[i]});
      if (structure.resolution || curve[i] >= kThreshold ||
          ring > kTrustedShare * static_cast<double>(curve.size()))
        continue;
      structure.resolution = width / (ring - (kThreshold - curve[i]) / (curve[i - 1] - curve[i]));
    }
  }
}

}  // namespace gpudist::fusion
