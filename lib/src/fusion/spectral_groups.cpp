// The likenesses of pairs are a sparse matrix. Less what each set's own density explains, it is
// noise, but for an eigenvector for each way in which the sets differ.

#include "fusion/spectral_groups.hpp"

#include <Eigen/QR>
#include <algorithm>
#include <random>

namespace gpudist::fusion {
namespace {

using Places = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Leaves each set's pairs with a mean cost of 0.
void centre(std::vector<Alignment>& pairs, Index sets) {
  constexpr int kSweeps = 20;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    std::vector<Mean> means(sets);
    for (const auto& [pair, pose, cost] : pairs) {
      means[pair.a].add(cost);
      means[pair.b].add(cost);
    }
    for (auto& [pair, pose, cost] : pairs)
      cost -= (means[pair.a].value() + means[pair.b].value()) / 2;
  }
}

/// A row for each set: the eigenvectors that stand out, and at least `fewest`, each times its
/// value.
Places embedding(const std::vector<Alignment>& pairs, Index sets, Index fewest) {
  constexpr int kSteps = 60;
  constexpr Index kMostFound = 5;
  // Wigner's semicircle ends here, if the costs are independent.
  double squares = 0;
  for (const Alignment& each : pairs) squares += each.cost * each.cost;
  const double edge = 2 * std::sqrt(2 * squares / static_cast<double>(sets));
  const auto times = [&](const Places& vectors) {
    Places product = Places::Zero(sets, vectors.cols());
    for (const auto& [pair, pose, cost] : pairs) {
      product.row(pair.a) += cost * vectors.row(pair.b);
      product.row(pair.b) += cost * vectors.row(pair.a);
    }
    return product;
  };
  std::mt19937 random;
  const Index columns = std::min(sets, std::max(fewest, kMostFound));
  Places vectors =
      Places::NullaryExpr(sets, columns, [&] { return std::normal_distribution()(random); });
  for (int step = 0; step < kSteps; ++step) {
    // The shift keeps negative values from winning.
    const Places moved = times(vectors) + edge * vectors;
    vectors = moved.householderQr().householderQ() * Places::Identity(sets, columns);
  }
  const Eigen::RowVectorXd values = vectors.cwiseProduct(times(vectors)).colwise().sum();
  Index kept = std::min(fewest, columns);
  while (kept < columns && values[kept] > std::max(edge, values[0] / 3)) ++kept;
  return vectors.leftCols(kept) * values.head(kept).asDiagonal();
}

/// Lloyd's k-means from several starts. Gives each row's cluster.
std::vector<Index> k_means(const Places& places, Index k) {
  constexpr int kStarts = 8;
  constexpr int kSteps = 20;
  std::vector<Index> best;
  double least = HUGE_VAL;
  for (int start = 0; start < kStarts; ++start) {
    Places centres(k, places.cols());
    Eigen::VectorXd gaps = Eigen::VectorXd::Constant(places.rows(), HUGE_VAL);
    for (Index i = 0, row = start * places.rows() / kStarts; i < k; ++i, gaps.maxCoeff(&row)) {
      centres.row(i) = places.row(row);
      gaps = gaps.cwiseMin((places.rowwise() - places.row(row)).rowwise().squaredNorm());
    }
    std::vector<Index> labels(places.rows());
    for (int step = 0; step < kSteps; ++step) {
      for (Index row = 0; row < places.rows(); ++row)
        gaps[row] =
            (centres.rowwise() - places.row(row)).rowwise().squaredNorm().minCoeff(&labels[row]);
      std::vector<double> counts(k);
      for (Index row = 0; row < places.rows(); ++row)
        centres.row(labels[row]) +=
            (places.row(row) - centres.row(labels[row])) / ++counts[labels[row]];
    }
    if (!best.empty() && !(gaps.sum() < least)) continue;
    least = gaps.sum();
    best = labels;
  }
  return best;
}

}  // namespace

std::vector<Group> spectral_groups(std::span<const Alignment> pairs, int fewest) {
  std::map<int, int> numbers;
  for (const Alignment& each : pairs) numbers[each.pair.a] = numbers[each.pair.b] = 0;
  Group sets;
  for (auto& [set, number] : numbers) {
    number = static_cast<int>(sets.size());
    sets.push_back(set);
  }
  if (sets.empty()) return {};
  std::vector<Alignment> numbered(pairs.begin(), pairs.end());
  for (Alignment& each : numbered) each.pair = {numbers[each.pair.a], numbers[each.pair.b]};
  centre(numbered, std::ssize(sets));
  const Places places = embedding(numbered, std::ssize(sets), fewest - 1);
  if (places.cols() == 0) return {sets};
  std::vector<Group> groups(places.cols() + 1);
  const std::vector<Index> labels = k_means(places, std::ssize(groups));
  for (std::size_t i = 0; i < sets.size(); ++i) groups[labels[i]].push_back(sets[i]);
  return groups;
}

}  // namespace gpudist::fusion
