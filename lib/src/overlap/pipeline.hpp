#pragma once

#include "overlap/summer.hpp"

namespace gpudist::overlap {

/// Collects requests, and hands over their normalised sums in order, some thousands at a time.
class Pipeline {
 public:
  using Sink = std::function<void(const Request&, const Sums&)>;

  Pipeline(const OverlapSettings& settings, const Catalogue& catalogue, const Engine& engine,
           bool gradient, Sink sink)
      : settings_(settings),
        catalogue_(catalogue),
        engine_(engine),
        gradient_(gradient),
        sink_(std::move(sink)) {
    if (settings.normalization != Normalization::self) return;
    std::vector<Request> selves(catalogue.sets.size());
    for (int set = 0; set < std::ssize(selves); ++set) selves[set].a = selves[set].b = set;
    for (const Sums& sums : sum_terms(selves, false, settings, catalogue, engine)) {
      self_costs_.push_back(sums[0]);
    }
  }

  void add(const Request& request) {
    constexpr Index kBytesPerRequest = 512;
    constexpr Index kMostRequests = 16384;
    requests_.push_back(request);
    if (std::ssize(requests_) >=
        std::min(engine_.scratch_bytes / 2 / kBytesPerRequest, kMostRequests)) {
      flush();
    }
  }

  void flush() {
    std::vector<Sums> all = sum_terms(requests_, gradient_, settings_, catalogue_, engine_);
    for (std::size_t i = 0; i < all.size(); ++i) {
      // An empty set costs 0, whatever it is divided by.
      if (const double by = divisor(requests_[i]); by != 0 && by != 1) {
        for (double& sum : all[i]) sum /= by;
      }
      sink_(requests_[i], all[i]);
    }
    requests_.clear();
  }

 private:
  double divisor(const Request& request) const {
    // The gauss formula's own 1 / (m n) cancels here.
    if (settings_.normalization == Normalization::self) {
      return std::sqrt(self_costs_[request.a] * self_costs_[request.b]);
    }
    const double pairs =
        static_cast<double>(catalogue_.sets[request.a].count) * catalogue_.sets[request.b].count;
    return (settings_.formula == Formula::gauss ? pairs : 1) *
           (settings_.normalization == Normalization::count ? pairs : 1);
  }

  const OverlapSettings& settings_;
  const Catalogue& catalogue_;
  const Engine& engine_;
  bool gradient_;
  Sink sink_;
  std::vector<double> self_costs_;
  std::vector<Request> requests_;
};

}  // namespace gpudist::overlap
