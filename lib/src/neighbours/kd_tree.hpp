#pragma once

// A k-d tree, for rows of few columns. Each back end puts the rows in order by its own sort; the
// rest is here.
//
// The tree is complete: node 1 is the root, and node n has the children 2n and 2n + 1, which halve
// its *positions*. A box's measure is that of its nearest corner, by the same operations as a
// row's. Rounding keeps order, so no row in the box has a smaller one.

#include <bit>

#include "neighbours/ranking.hpp"

namespace gpudist {

/// Whether a tree should end sooner than a scan that takes `scan_speed` rows in the time that the
/// tree takes for one. Building it takes as long as `building_queries` queries of the scan.
inline bool suits_tree(const RankedSearch& search, Index scan_speed, Index building_queries) {
  const auto& [metric, type, columns] = search.ranking.format;
  if (metric != Metric::l2 || columns > kPartialSums || type < ScalarType::float32) return false;
  const double visited = std::ldexp(16, static_cast<int>(columns)) +
                         static_cast<double>(search.nearest.columns) * std::pow(1.5, columns);
  return visited * static_cast<double>(scan_speed) < static_cast<double>(search.train.rows) &&
         (search.query.rows >= building_queries || search.keeps_rows());
}

/// For rows of at most kWidth columns. The arrays are in the back end's memory.
template <int kWidth>
struct KdTree {
  static constexpr Index kLeafRows = 16;
  static constexpr Index kMostRows = Index{1} << 28;

  struct alignas(16) Point {
    std::array<double, kWidth> values;
  };

  struct Node {
    Point low, high;  ///< without any NaN
    int first_row;
  };

  /// The column that a node's positions are sorted by, and a value near theirs.
  struct Cut {
    int column = 0;
    double origin = 0;
  };

  Ranking ranking;
  DescriptorRows train;
  int* rows = nullptr;      ///< at each position
  Point* points = nullptr;  ///< at each position
  Node* nodes = nullptr;
  int depth =
      static_cast<int>(std::bit_width(static_cast<std::size_t>((train.rows - 1) / kLeafRows)));

  static constexpr Index kBytesPerRow = 32 + kBytesOf<Point> + kBytesOf<Node> / (kLeafRows / 4);

  GPUDIST_HOST_DEVICE int leaves() const { return 1 << depth; }

  /// Of the `index`th node of a level.
  GPUDIST_HOST_DEVICE Range positions(int level, Index index) const {
    const Index first = index * train.rows >> level;
    return {first, ((index + 1) * train.rows >> level) - first};
  }

  GPUDIST_HOST_DEVICE double value(DescriptorRows set, Index row, int column) const {
    return ranking.format.type == ScalarType::float32
               ? reinterpret_cast<const float*>(set.row(row))[column]
               : reinterpret_cast<const double*>(set.row(row))[column];
  }

  GPUDIST_HOST_DEVICE Point point(DescriptorRows set, Index row) const {
    Point found;
    for (int i = 0; i < kWidth; ++i)
      found.values[i] = i < ranking.format.columns ? value(set, row, i) : 0;
    return found;
  }

  /// Along the widest side of a sample of the node's rows.
  GPUDIST_HOST_DEVICE Cut cut(int level, Index index) const {
    constexpr Index kSample = 16;
    const auto [first, count] = positions(level, index);
    Node box = empty_box();
    for (Index i = 0; i < kSample; ++i) {
      const Point sample = point(train, rows[first + i * count / kSample]);
      include(box, {sample, sample});
    }
    Cut widest;
    double most = 0;
    for (int i = 0; i < kWidth; ++i) {
      const double side = term(i, box.low.values[i], box.high.values[i]);
      if (side > most) widest = {i, box.low.values[i]};
      if (side > most) most = side;
    }
    return widest;
  }

  /// Once the rows are in order. Nodes above follow by fill_branch(), from the bottom up.
  GPUDIST_HOST_DEVICE void fill_leaf(Index index) const {
    const auto [first, count] = positions(depth, index);
    Node box = empty_box();
    for (Index at = first; at < first + count; ++at) {
      const Point own = points[at] = point(train, rows[at]);
      include(box, {own, own, rows[at]});
    }
    nodes[leaves() + index] = box;
  }

  GPUDIST_HOST_DEVICE void fill_branch(Index node) const {
    Node box = nodes[2 * node];
    include(box, nodes[2 * node + 1]);
    nodes[node] = box;
  }

  /// The leaf that a search looks at first.
  GPUDIST_HOST_DEVICE int home(const Point& query) const {
    int node = 1;
    while (node < leaves()) node = children(query, node)[0].node;
    return node - leaves();
  }

  /// Merges the training rows, numbered from `first_train`, into a query's list of k.
  GPUDIST_HOST_DEVICE void search(const Point& query, Index first_train, Neighbour* list,
                                  Index k) const {
    // A list in falling order is a heap, with the farthest on top.
    for (Index i = 0; i < k / 2; ++i) exchange(list[i], list[k - 1 - i]);
    Neighbour last = list[0];
    double limit = limit_for(last);
    std::array<Visit, 32> stack;
    stack[0] = {measure(query, nodes[1]), 1, 0};
    for (int waiting = 1; waiting > 0;) {
      Visit visit = stack[--waiting];
      if (visit.measure > limit ||
          !is_nearer({ranking.least_distance(visit.measure), first_train + visit.first_row}, last))
        continue;
      while (visit.node < leaves() && !(visit.measure > limit)) {
        const auto [near, far] = children(query, visit.node);
        if (!(far.measure > limit)) stack[waiting++] = far;
        visit = near;
      }
      if (visit.measure > limit) continue;
      const auto [first, count] = positions(depth, visit.node - leaves());
      for (Index at = first; at < first + count; ++at) {
        const double sum = measure(query, points[at]);
        if (sum > limit) continue;
        const Neighbour found{distance(sum, query, points[at]), first_train + rows[at]};
        if (!is_nearer(found, last)) continue;
        replace_top(list, k, found);
        last = list[0];
        limit = limit_for(last);
      }
    }
    for (Index size = k - 1; size > 0; --size) {
      const Neighbour moved = list[size];
      list[size] = list[0];
      replace_top(list, size, moved);
    }
  }

 private:
  struct Visit {
    double measure;
    int node;
    int first_row;
  };

  GPUDIST_HOST_DEVICE static Node empty_box() {
    Node box{.first_row = INT32_MAX};
    for (double& value : box.low.values) value = HUGE_VAL;
    for (double& value : box.high.values) value = -HUGE_VAL;
    return box;
  }

  GPUDIST_HOST_DEVICE static void include(Node& box, const Node& other) {
    for (int i = 0; i < kWidth; ++i) {
      if (other.low.values[i] < box.low.values[i]) box.low.values[i] = other.low.values[i];
      if (other.high.values[i] > box.high.values[i]) box.high.values[i] = other.high.values[i];
    }
    if (other.first_row < box.first_row) box.first_row = other.first_row;
  }

  GPUDIST_HOST_DEVICE double term(int column, double a, double b) const {
    const double difference = std::abs(a - b);
    const double value = ranking.is_absolute ? difference : unfused_product(difference, difference);
    if (ranking.weights == nullptr || column >= ranking.format.columns) return value;
    return unfused_product(ranking.weights[column], value);
  }

  GPUDIST_HOST_DEVICE double measure(const Point& a, const Point& b) const {
    std::array<double, kPartialSums> sums{};
    for (int i = 0; i < kWidth; ++i) sums[i] = term(i, a.values[i], b.values[i]);
    if (kWidth > kPartialSums / 2) return measure_tree(sums);
    return unfused_sum(unfused_sum(sums[0], sums[2]), unfused_sum(sums[1], sums[3]));
  }

  GPUDIST_HOST_DEVICE double measure(const Point& query, const Node& box) const {
    Point corner;
    for (int i = 0; i < kWidth; ++i) {
      const double above =
          query.values[i] > box.low.values[i] ? query.values[i] : box.low.values[i];
      corner.values[i] = above < box.high.values[i] ? above : box.high.values[i];
    }
    return measure(query, corner);
  }

  /// The copy leaves `query` in registers.
  GPUDIST_HOST_DEVICE double distance(double sum, const Point& query, const Point& row) const {
    if (!ranking.rescales || metrics::is_safe_sum(sum))
      return ranking.distance(sum, row.values.data(), row.values.data());
    const Point copy = query;
    return ranking.distance(sum, copy.values.data(), row.values.data());
  }

  /// The more promising first.
  GPUDIST_HOST_DEVICE std::array<Visit, 2> children(const Point& query, int node) const {
    const Visit left{measure(query, nodes[2 * node]), 2 * node, nodes[2 * node].first_row};
    const Visit right{measure(query, nodes[2 * node + 1]), 2 * node + 1,
                      nodes[2 * node + 1].first_row};
    const bool is_right = right.measure < left.measure ||
                          (!(left.measure < right.measure) && right.first_row < left.first_row);
    return {is_right ? right : left, is_right ? left : right};
  }

  /// No larger measure gives a row that comes before `last`.
  GPUDIST_HOST_DEVICE double limit_for(const Neighbour& last) const {
    const double sum = (last.distance + ranking.underflow) / ranking.plain.scale * (1 + 1e-12);
    return (ranking.plain.root ? sum * sum : sum) + ranking.underflow;
  }

  GPUDIST_HOST_DEVICE static void exchange(Neighbour& a, Neighbour& b) {
    const Neighbour held = a;
    a = b;
    b = held;
  }

  GPUDIST_HOST_DEVICE static void replace_top(Neighbour* heap, Index size, const Neighbour& entry) {
    Index at = 0;
    for (Index child = 1; child < size; child = 2 * at + 1) {
      child += static_cast<Index>(child + 1 < size && is_nearer(heap[child], heap[child + 1]));
      if (!is_nearer(entry, heap[child])) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = entry;
  }
};

}  // namespace gpudist
