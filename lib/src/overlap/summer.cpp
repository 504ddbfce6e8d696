// Chooses each request's kernel and how far it must look.
//
// No term exceeds P exp(-x), where x is its exponent and P, the *peak*, is the weight at the two
// sets' smallest variances. Skipping the terms with x > E therefore loses at most m n P exp(-E). A
// first pass takes the E that suffices if the cost is at least P / 150. A cost that turns out
// smaller is still a lower bound, and sets the E of a second pass, in float64.

#include "overlap/summer.hpp"

#include <map>
#include <numbers>

namespace gpudist::overlap {
namespace {

constexpr double kLeastShareOfPeak = 1.0 / 150;
/// Kernels drop terms whose exponential underflows.
constexpr double kUnderflowExponent = 709;

class Summer {
 public:
  Summer(const OverlapSettings& settings, const Catalogue& catalogue, const Engine& engine,
         bool gradient)
      : settings_(settings), catalogue_(catalogue), engine_(engine), gradient_(gradient) {}

  std::vector<Sums> sum(std::span<const Request> requests) {
    sums_.assign(requests.size(), Sums{});
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const Request& request = requests[i];
      if (pairs(request) == 0) continue;
      queue(i, request, precision_for(request), kLeastShareOfPeak);
    }
    flush_all();
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const Request& request = requests[i];
      if (pairs(request) == 0) continue;
      const double share = sums_[i][0] / peak(request);
      if (share >= kLeastShareOfPeak) continue;
      if (settings_.dense && precision_for(request) == Precision::float64) continue;
      queue(i, request, Precision::float64, share);
    }
    flush_all();
    return std::move(sums_);
  }

 private:
  struct Batch {
    std::vector<Task> tasks;
    std::vector<std::size_t> requests;
    Index units = 0;
    double pairs = 0;
  };

  const Summary& summary(int set) const { return catalogue_.summaries[set]; }
  int dimensions() const { return catalogue_.dimensions(); }
  bool weighted() const {
    return settings_.formula == Formula::fusion2d || settings_.formula == Formula::fusion3d;
  }
  /// The exponent is this times q.
  double steepness() const { return settings_.formula == Formula::fusion2d ? 0.5 : 1; }
  double pairs(const Request& request) const {
    return static_cast<double>(catalogue_.sets[request.a].count) * catalogue_.sets[request.b].count;
  }
  double least_variance(const Request& request) const {
    return summary(request.a).least_variance + summary(request.b).least_variance;
  }
  /// 1 / sqrt(det S) for an isotropic S, in the formulas that have that factor.
  double weight(double variance) const {
    if (!weighted()) return 1;
    return 1 / (dimensions() == 2 ? variance : variance * std::sqrt(variance));
  }
  double peak(const Request& request) const { return weight(least_variance(request)); }

  Spread spread_for(const Request& request) const {
    const Spread of_b = summary(request.b).spread;
    const bool turns = of_b != Spread::isotropic && request.pose.rotation != Pose{}.rotation;
    return turns ? Spread::full : std::max(summary(request.a).spread, of_b);
  }

  /// float32 is used where its range and its digits suffice.
  Precision precision_for(const Request& request) const {
    if (settings_.precision == Precision::float64) return Precision::float64;
    const Summary& a = summary(request.a);
    const Summary& b = summary(request.b);
    double span = a.box.widest() + b.box.widest();
    for (int i = 0; i < 3; ++i) {
      double apart = request.pose.shift[i] - a.box.centre(i);
      for (int j = 0; j < 3; ++j) apart += request.pose.rotation[i][j] * b.box.centre(j);
      span += std::abs(apart);
    }
    const double least = least_variance(request);
    const bool factors = gradient_ || spread_for(request) == Spread::full;
    const bool suffices = span * span <= 1e16 * least &&
                          a.box.most_variance + b.box.most_variance <= 1e8 * least &&
                          !(factors && std::max(a.most_anisotropy, b.most_anisotropy) > 7);
    return suffices ? Precision::float32 : Precision::float64;
  }

  /// `share` is a lower bound on the cost over the peak.
  Task plan(const Request& request, Precision precision, double share) const {
    const int a_tiles = catalogue_.sets[request.a].tiles();
    const int b_tiles = catalogue_.sets[request.b].tiles();
    const Index runs = std::min(divide_up(engine_.wanted_units, a_tiles),
                                divide_up(b_tiles, engine_.shortest_run));
    Task task{request.pose, request.a, request.b};
    task.run_tiles = static_cast<int>(divide_up(b_tiles, runs));
    task.runs = static_cast<int>(divide_up(b_tiles, task.run_tiles));
    task.units = Index{a_tiles} * task.runs;
    if (!settings_.dense) {
      const double allowed_loss = settings_.precision == Precision::float64 ? 1e-13 : 1e-6;
      const double exponent = std::log(pairs(request) / allowed_loss) - std::log(share);
      task.reach = std::min(exponent, kUnderflowExponent) / steepness();
    }
    if (precision == Precision::float32) {
      task.length_scale = std::ldexp(1.0, -exponent_of(least_variance(request)) / 2);
    }
    task.variance_scale = task.length_scale * task.length_scale * std::numbers::ln2 / steepness();
    return task;
  }

  void queue(std::size_t index, const Request& request, Precision precision, double share) {
    const Variant variant{precision, dimensions(), spread_for(request), weighted(), gradient_};
    Task task = plan(request, precision, share);
    Batch& batch = batches_[variant];
    // Larger batches would be no faster.
    const Index most_bytes = std::min(engine_.scratch_bytes / 2, 64 * kMiB);
    const Index bytes = (batch.units + task.units) * variant.columns() * kBytesOf<double>;
    // Nothing stops a GPU within a batch. If it skips none of these, they take a quarter second.
    constexpr double kMostPairs = 2e11;
    if (bytes > most_bytes || batch.pairs > kMostPairs) flush(variant, batch);
    batch.pairs += pairs(request);
    task.first_unit = batch.units;
    batch.units += task.units;
    batch.tasks.push_back(task);
    batch.requests.push_back(index);
  }

  void flush(const Variant& variant, Batch& batch) {
    if (batch.tasks.empty()) return;
    const int columns = variant.columns();
    std::vector<double> raw(batch.tasks.size() * columns);
    engine_.evaluate(variant, batch.tasks, raw);
    for (std::size_t i = 0; i < batch.tasks.size(); ++i) {
      const Task& task = batch.tasks[i];
      Sums& sums = sums_[batch.requests[i]];
      for (int column = 0; column < columns; ++column) {
        sums[column] = raw[i * columns + column] / weight(task.variance_scale);
        if (column == 0) continue;
        const bool is_shift = column >= columns - dimensions();
        sums[column] *= 2 * std::numbers::ln2 * (is_shift ? task.length_scale : 1);
      }
    }
    batch.tasks.clear();
    batch.requests.clear();
    batch.units = 0;
    batch.pairs = 0;
  }

  void flush_all() {
    for (auto& [variant, batch] : batches_) flush(variant, batch);
  }

  const OverlapSettings& settings_;
  const Catalogue& catalogue_;
  const Engine& engine_;
  bool gradient_;
  std::map<Variant, Batch> batches_;
  std::vector<Sums> sums_;
};

}  // namespace

std::vector<Sums> sum_terms(std::span<const Request> requests, bool gradient,
                            const OverlapSettings& settings, const Catalogue& catalogue,
                            const Engine& engine) {
  return Summer(settings, catalogue, engine, gradient).sum(requests);
}

}  // namespace gpudist::overlap
