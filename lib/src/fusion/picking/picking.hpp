#pragma once

// Particles are found by their x and y alone.

#include <array>
#include <optional>

#include "fusion/plane_index.hpp"
#include "gpudist/problems/overlap.hpp"

namespace gpudist::picking {

using Place = std::array<double, 2>;

/// A place where localizations are denser than the background allows.
struct Site {
  Place at{};
  double weight = 1;  ///< less for a faint one; brightness says no more than that
};

struct Field {
  PlaneIndex points;
  double sigma = 0;  ///< of a typical point, across z
  double reach = 0;  ///< the radius of a site
  std::vector<Site> sites;
};

Field find_sites(const PointSets& points, int threads);

/// The distance beyond which sites are no likelier to have neighbours than anywhere else. Empty if
/// they do not gather.
std::optional<double> find_diameter(const Field& field);

/// How likely a particle's sites are at each distance from its centre.
class Profile {
 public:
  /// All distances alike.
  explicit Profile(double radius);
  /// Like those seen, blurred by `sigma`.
  Profile(double radius, std::span<const double> distances, double sigma);

  double radius() const { return radius_; }
  /// From 0 to 1.
  double at(double squared_distance) const {
    const double bin = squared_distance * bins_per_area_;
    return bin < kBins ? weights_[static_cast<int>(bin)] : 0;
  }

 private:
  static constexpr int kBins = 512;  ///< of equal area

  double radius_;
  double bins_per_area_;
  std::array<float, kBins> weights_{};
};

struct Discs {
  std::vector<Place> centres;  ///< by y
  Profile profile;             ///< its radius holds a particle's points
  double diameter = 0;         ///< of a typical particle's sites
};

/// `diameter` is exact if it `is_given`, and else a guess.
Discs find_discs(const Field& field, double diameter, bool is_given, int threads);

}  // namespace gpudist::picking
