// A fusion cannot show its own symmetry: it aligns gaps to gaps, and it shows any order that it is
// given. Both tests here use each particle's sites about the axis, whatever its turn.

#include <Eigen/Core>
#include <algorithm>
#include <complex>
#include <numeric>
#include <set>

#include "core/parallel.hpp"
#include "fusion/directions.hpp"
#include "fusion/symmetry.hpp"
#include "gpudist/core/error.hpp"

namespace gpudist::fusion {
namespace {

using registration::squared_distance;
using Sites = std::vector<Cluster>;

/// The sites of some inliers, without stray points.
std::vector<Sites> bright_sites(const Particles& particles, const Model& model) {
  constexpr Index kMostParticles = 512;
  constexpr std::size_t kMostSites = 128;
  std::vector<Sites> all;
  for (const Member& member : evenly(model.inliers(), kMostParticles)) {
    Sites& sites = all.emplace_back(particles.sites_of(member.set));
    Weighted masses;
    for (const Cluster& site : sites) masses.emplace_back(site.mass, std::sqrt(site.mass));
    const double typical = quantile(masses, 0.6);
    std::erase_if(sites, [&](const Cluster& site) { return site.mass < typical / 6; });
    sites.resize(std::min(sites.size(), kMostSites));
    for (Cluster& site : sites) site.at = member.pose(site.at);
  }
  return all;
}

std::vector<Sites> in_frame(std::vector<Sites> all, const Motion& frame) {
  for (Sites& sites : all) {
    for (Cluster& site : sites) site.at = frame(site.at);
  }
  return all;
}

/// Two sites of one particle, at one radius and height, are some angle t apart. If a structure
/// repeats N times, the mean of cos(m t) is positive only for multiples m of N. This gives the
/// greatest common divisor of those m, or 0 if there are none.
int common_period(std::span<const Sites> all, double point_variance) {
  constexpr double kLeastMean = 0.15;
  constexpr double kLeastDeviations = 4;
  std::array<double, kMostSymmetry + 1> sums{};
  double squares = 0;
  for (const Sites& sites : all) {
    for (std::size_t i = 0; i < sites.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        const std::complex a(sites[i].at[0], sites[i].at[1]);
        const std::complex b(sites[j].at[0], sites[j].at[1]);
        const double first = std::sqrt(norm(a));
        const double second = std::sqrt(norm(b));
        const double apart =
            (std::pow(first - second, 2) + std::pow(sites[i].at[2] - sites[j].at[2], 2)) /
            point_variance;
        if (apart > 24 || std::pow(std::min(first, second), 2) < 4 * point_variance) continue;
        const std::complex turn = a * conj(b) / (first * second);
        // Without the last factor, the parts of one wide site would raise every low m.
        const double weight = std::exp(-apart / 6) * (1 - turn.real());
        squares += weight * weight;
        std::complex<double> wave = weight;
        for (double& sum : sums) sum += std::exchange(wave, wave * turn).real();
      }
    }
  }
  int period = 0;
  for (int m = 1; m <= kMostSymmetry; ++m) {
    if (sums[m] > std::max(kLeastMean * sums[0], kLeastDeviations * std::sqrt(squares / 2)))
      period = std::gcd(period, m);
  }
  return period;
}

/// Which of the places that a symmetry calls equal each particle fills. An *orbit* is such a set of
/// places.
class Occupancy {
 public:
  Occupancy(std::span<const Sites> all, int order, const Particles& particles) : order_(order) {
    const double reach = 3 * particles.sigma();
    find_orbits(all, reach, particles.dimensions);
    find_motions(reach, particles.dimensions);
    counts_.resize(places_.size());
    for (const Sites& sites : all) {
      std::set<Index> filled;
      for (const Cluster& site : sites) {
        const auto [place, gap] = nearest(site.at);
        if (gap < reach * reach) filled.insert(place);
      }
      for (const Index place : filled_.emplace_back(filled.begin(), filled.end())) ++counts_[place];
    }
  }

  /// Whether the particles are far likelier if some places are always empty, in a pose that is not
  /// known, than if all of an orbit are labelled alike.
  bool has_empty_places(bool is_given) const {
    // It takes more to overrule the user than to doubt. And any few sites lie on the places of some
    // symmetry, so that must show more than they do.
    constexpr double kLogOdds = 2.5;
    const auto least_log_odds = [&](Index sites) {
      return is_given ? kLogOdds + 1 : sites > 4 ? kLogOdds : -1;
    };
    const Index places = std::ssize(places_);
    std::vector<bool> empty(places);
    const auto likeliest = [&](double stray) {
      const double apart = log_likelihood(empty, stray, motions_.front());
      return has_flip() ? std::max(apart, log_likelihood(empty, stray, motions_.back())) : apart;
    };
    const double symmetric = likeliest(0);
    double log_choices = -std::log(motions_.size());
    int count = 0;
    for (const Index place : faint_places()) {
      empty[place] = true;
      log_choices += std::log(static_cast<double>(places - count) / (count + 1));
      ++count;
      const double gapped = std::max(likeliest(0.002), likeliest(0.05)) - log_choices;
      // Gaps that spoil the flip too must disprove two symmetries.
      const double more = breaks_flip(empty) ? kLogOdds : 0;
      if (gapped - symmetric > least_log_odds(places - count) + more) return true;
    }
    return false;
  }

 private:
  using Places = std::vector<Index>;

  bool has_flip() const { return std::ssize(motions_) > order_; }

  bool breaks_flip(const std::vector<bool>& empty) const {
    const auto keeps_gaps = [&](const Places& images) {
      return std::ranges::equal(images, empty, {}, [&](Index place) { return empty[place]; });
    };
    return has_flip() && std::none_of(motions_.begin() + order_, motions_.end(), keeps_gaps);
  }

  /// The turns and, if turning the places upside down also lays them on each other, those flips.
  void find_motions(double reach, int dimensions) {
    const auto add = [&](const Motion& first) {
      for (int step = 0; step < order_; ++step) {
        Places& images = motions_.emplace_back();
        for (const Motion::Vector& at : places_)
          images.push_back(nearest(symmetry_turn(step, order_)(first(at))).first);
      }
    };
    add({});
    for (std::size_t other = 0; other < places_.size() && dimensions == 3; other += order_) {
      const Motion::Vector& a = places_[0];
      const Motion::Vector& b = places_[other];
      const double angle = (std::atan2(a[1], a[0]) + std::atan2(b[1], b[0])) / 2;
      const Motion flip{{0, std::cos(angle), std::sin(angle), 0}, {0, 0, a[2] + b[2]}};
      if (std::ranges::all_of(places_, [&](const Motion::Vector& at) {
            return nearest(flip(at)).second < reach * reach;
          }))
        return add(flip);
    }
  }

  void find_orbits(std::span<const Sites> all, double reach, int dimensions) {
    constexpr Index kMostPlaces = 128;
    Sites sites;
    for (const Sites& own : all) {
      for (const Cluster& site : own) sites.push_back({site.at, reach * reach / 9});
    }
    // The second merge starts from the densest places.
    for (const double share : {0.5, 1.0}) {
      sites = registration::merged(sites, share * reach, dimensions);
      std::ranges::stable_sort(sites, std::greater(), &Cluster::mass);
    }
    for (const Cluster& site : sites) {
      if (site.mass < sites[0].mass / 5 || std::ssize(places_) + order_ > kMostPlaces) break;
      const double gap = std::min(nearest(site.at).second,
                                  squared_distance(site.at, symmetry_turn(1, order_)(site.at)));
      if (gap < 2 * reach * reach) continue;
      for (int step = 0; step < order_; ++step)
        places_.push_back(symmetry_turn(step, order_)(site.at));
    }
  }

  /// A place, and its squared distance.
  std::pair<Index, double> nearest(const Motion::Vector& at) const {
    std::pair<Index, double> best{0, HUGE_VAL};
    for (Index place = 0; place < std::ssize(places_); ++place) {
      if (const double gap = squared_distance(at, places_[place]); gap < best.second)
        best = {place, gap};
    }
    return best;
  }

  /// Those that the fusion fills under half as often as the best of their orbit, the faintest
  /// first.
  Places faint_places() const {
    std::vector<double> shares = counts_;
    Places faint;
    for (Index first = 0; first < std::ssize(places_); first += order_) {
      const std::span orbit = std::span(shares).subspan(first, order_);
      const double most = std::max(std::ranges::max(orbit), 1.0);
      for (int step = 0; step < order_; ++step) {
        if ((orbit[step] /= most) < 0.5) faint.push_back(first + step);
      }
    }
    std::ranges::stable_sort(faint, {}, [&](Index place) { return shares[place]; });
    return faint;
  }

  /// An empty place seems filled with the chance `stray`. An orbit is labelled as well as its image
  /// under `alike`: a fusion sorts the fuller of two equal rings to one side.
  double log_likelihood(const std::vector<bool>& empty, double stray, const Places& alike) const {
    const auto particles = static_cast<double>(filled_.size());
    std::vector<double> sites(places_.size() / order_);
    std::vector<double> chances(sites.size());
    for (std::size_t place = 0; place < places_.size(); ++place) {
      for (const std::size_t orbit :
           {place / order_, static_cast<std::size_t>(alike[place] / order_)}) {
        sites[orbit] += counts_[place] - (empty[place] ? stray * particles : 0);
        chances[orbit] += empty[place] ? 0 : particles;
      }
    }
    double sum = 0;
    std::vector<double> log_odds;
    for (std::size_t place = 0; place < places_.size(); ++place) {
      const double filled =
          empty[place] ? stray
                       : std::clamp(sites[place / order_] / chances[place / order_], 0.001, 0.995);
      sum += particles * std::log1p(-filled);
      log_odds.push_back(std::log(filled / (1 - filled)));
    }
    Eigen::ArrayXd in_pose(motions_.size());
    for (const Places& filled : filled_) {
      in_pose.setZero();
      for (Index pose = 0; pose < in_pose.size(); ++pose) {
        for (const Index place : filled) in_pose[pose] += log_odds[motions_[pose][place]];
      }
      const double best = in_pose.maxCoeff();
      sum += best + std::log((in_pose - best).exp().mean());
    }
    return sum;
  }

  int order_;
  std::vector<Motion::Vector> places_;  ///< orbit by orbit
  std::vector<Places> motions_;         ///< where each takes the places
  std::vector<Places> filled_;          ///< by each particle
  std::vector<double> counts_;          ///< of the particles that fill each place
};

}  // namespace

Symmetry symmetry_of(const Particles& particles, const Model& model, std::optional<int> given,
                     const std::string& whose) {
  if (given == 1) return {};
  const Sketch flat = model.flat();
  const std::vector<Motion> frames = likely_frames(particles, flat);
  const std::vector<Sites> all = bright_sites(particles, model);
  std::vector<int> periods(frames.size());
  parallel_for(std::ssize(frames), particles.threads, [&](Index i) {
    periods[i] = common_period(in_frame(all, frames[i]), particles.point_variance);
  });
  // `allows` takes the period about an axis.
  const auto test = [&](int order, auto allows) -> std::optional<Symmetry> {
    std::vector<Motion> allowed;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (allows(periods[i]) && periods[i] % order == 0) allowed.push_back(frames[i]);
    }
    if (allowed.empty()) return std::nullopt;
    const Motion frame = symmetric_frame(particles, flat, allowed, order);
    const Occupancy occupancy(in_frame(all, frame), order, particles);
    if (occupancy.has_empty_places(order == given)) return std::nullopt;
    return Symmetry{order, frame};
  };
  const auto is_shown = [](int period) { return period > 0; };
  std::optional<Symmetry> found;
  for (int order = kMostSymmetry; order > 1 && !found; --order) found = test(order, is_shown);
  if (!given) return found.value_or(Symmetry{});
  if (found && found->order % *given == 0) return {*given, found->frame};
  // In 3D it may be about another axis. And few or blurred particles may show nothing either way.
  const bool is_open = !found && periods[0] == 0;
  if (const auto other = test(*given, [&](int period) { return period > 0 || is_open; }))
    return *other;
  const int shown = found ? found->order : 1;
  throw InputError(whose, " contradict `symmetry` ", *given, ": they support the order ", shown,
                   shown == 1 ? ", which is no symmetry" : "", "; leave it out");
}

}  // namespace gpudist::fusion
