#include "neighbours/cpu/ranked_search.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "core/parallel.hpp"
#include "neighbours/cpu/partition.hpp"
#include "neighbours/cpu/shortlist.hpp"
#include "neighbours/cpu/training_set.hpp"
#include "neighbours/kd_tree.hpp"

namespace gpudist::cpu {
namespace {

/// Tells of finished pairs, from any thread.
class Reporter {
 public:
  explicit Reporter(const Options& options) : progress_(options.progress) {}

  void operator()(Index queries, Index rows) {
    const std::scoped_lock lock(reporting_);
    if (progress_) progress_(static_cast<double>(queries) * static_cast<double>(rows));
  }

 private:
  const Progress& progress_;
  std::mutex reporting_;
};

template <int kWidth>
class Tree {
 public:
  Tree(const RankedSearch& search, int threads)
      : tree_{search.ranking, search.train},
        rows_(search.train.rows),
        points_(search.train.rows),
        nodes_(2 * tree_.leaves()) {
    std::tie(tree_.rows, tree_.points, tree_.nodes) =
        std::tuple(rows_.data(), points_.data(), nodes_.data());
    std::iota(rows_.begin(), rows_.end(), 0);
    std::vector<std::pair<double, int>> keys(rows_.size());
    const auto for_each_node = [&](int level, auto use) {
      for_each_piece({0, Index{1} << level}, divide_up(Index{1} << level, 8 * threads), threads,
                     [&](Range piece) {
                       for (Index index = piece.first; index < piece.end(); ++index) use(index);
                     });
    };
    for (int level = 0; level < tree_.depth; ++level)
      for_each_node(level, [&](Index index) { halve(level, index, keys); });
    for_each_node(tree_.depth, [&](Index index) { tree_.fill_leaf(index); });
    for (Index node = tree_.leaves() - 1; node > 0; --node) tree_.fill_branch(node);
  }

  void search(const RankedSearch& search, const Options& options) const {
    // Queries that are near each other find the same nodes in the cache.
    constexpr Index kPiece = 256;
    std::vector<std::pair<int, Index>> order(search.query.rows);
    for_each_piece({0, search.query.rows}, kPiece, options.threads, [&](Range piece) {
      for (Index query = piece.first; query < piece.end(); ++query)
        order[query] = {tree_.home(tree_.point(search.query, query)), query};
    });
    std::ranges::sort(order);
    Reporter report(options);
    for_each_piece({0, search.query.rows}, kPiece, options.threads, [&](Range piece) {
      for (const auto& [leaf, query] : std::span(order).subspan(piece.first, piece.count)) {
        tree_.search(tree_.point(search.query, query), search.first_train,
                     search.nearest.row(query), search.nearest.columns);
      }
      report(piece.count, search.train.rows);
    });
  }

 private:
  void halve(int level, Index index, std::span<std::pair<double, int>> keys) {
    const auto [first, count] = tree_.positions(level, index);
    const int column = tree_.cut(level, index).column;
    for (Index at = first; at < first + count; ++at) {
      const double value = tree_.value(tree_.train, rows_[at], column);
      keys[at] = {std::isnan(value) ? HUGE_VAL : value, rows_[at]};
    }
    std::ranges::nth_element(keys.subspan(first, count),
                             keys.begin() + tree_.positions(level + 1, 2 * index).end());
    for (Index at = first; at < first + count; ++at) rows_[at] = keys[at].second;
  }

  KdTree<kWidth> tree_;
  std::vector<int> rows_;
  Uninitialised<typename KdTree<kWidth>::Point> points_;
  Uninitialised<typename KdTree<kWidth>::Node> nodes_;
};

/// The rows that have fewer than k copies before them, since no other can be in a list. Empty,
/// standing for all, if a sample has no copies.
std::vector<Index> first_copies(DescriptorRows rows, Index k, int threads) {
  constexpr Index kSample = 128;
  const auto text = [&](Index row) {
    return std::string_view(reinterpret_cast<const char*>(rows.row(row)), rows.columns);
  };
  if (rows.rows < 2 * std::max(kSample, k)) return {};
  std::vector<std::string_view> sample;
  for (Index i = 0; i < kSample / 2; ++i) {
    const Index row = i * rows.rows / (kSample / 2);
    sample.insert(sample.end(), {text(row), text(row + 1)});
  }
  std::ranges::sort(sample);
  if (std::ranges::adjacent_find(sample) == sample.end()) return {};

  std::vector<std::size_t> hashes(rows.rows);
  for_each_piece({0, rows.rows}, kKiB, threads, [&](Range piece) {
    for (Index row = piece.first; row < piece.end(); ++row)
      hashes[row] = std::hash<std::string_view>()(text(row));
  });
  const auto hash = [&](Index row) { return hashes[row]; };
  const auto is_equal = [&](Index a, Index b) { return text(a) == text(b); };
  std::unordered_map<Index, Index, decltype(hash), decltype(is_equal)> copies(kKiB, hash, is_equal);
  std::vector<Index> kept;
  for (Index row = 0; row < rows.rows; ++row) {
    if (copies[row]++ < k) kept.push_back(row);
  }
  return kept;
}

class Scanner {
 public:
  Scanner(const RankedSearch& search, const Options& options)
      : set_(search,
             first_copies(search.train,
                          search.keeps_rows() ? search.train.rows : search.nearest.columns,
                          options.threads),
             options) {}

  void search(const RankedSearch& search, const Options& options) const {
    const Index k = search.nearest.columns;
    const Index positions = set_.positions();
    const Partition partition(search.query, search.train.slice(0, positions), options);
    const Index splits = divide_up(positions, partition.rows);
    std::mutex merging;
    Reporter report(options);
    const auto run_task = [&](Index task) {
      const Index first = task / splits * partition.queries;
      const Index count = std::min(partition.queries, search.query.rows - first);
      const Index start = task % splits * partition.rows;
      const Range part{start, std::min(partition.rows, positions - start)};
      const DescriptorRows queries = search.query.slice(first, count);
      const MatrixView<Neighbour> lists = search.nearest.slice(first, count);
      if (splits == 1) {
        set_.search(queries, part, search.first_train, lists);
      } else {
        // Other tasks change these lists too, so this one fills a copy, and hands back its own
        // rows.
        std::unique_lock lock(merging);
        std::vector<Neighbour> copy(lists.data, lists.data + lists.size());
        lock.unlock();
        set_.search(queries, part, search.first_train, {copy.data(), count, k});
        const auto is_own = [&](const Neighbour& entry) {
          return entry.index >= search.first_train + set_.row_at(part.first) &&
                 entry.index <= search.first_train + set_.row_at(part.end() - 1);
        };
        std::vector<Neighbour> found;
        lock.lock();
        for (Index q = 0; q < count; ++q) {
          std::ranges::copy_if(std::span(copy).subspan(q * k, k), std::back_inserter(found),
                               is_own);
          merge_into(std::span(lists.row(q), k), found);
        }
      }
      report(count, part.count + (start == 0 ? search.train.rows - positions : 0));
    };
    parallel_for(divide_up(search.query.rows, partition.queries) * splits, partition.threads,
                 run_task);
  }

 private:
  TrainingSet set_;
};

struct Kept {
  std::optional<Scanner> scanner;
  std::optional<Tree<4>> narrow_tree;
  std::optional<Tree<8>> wide_tree;
};

/// Searches the rows in parts that fit the scratch memory, or else the kept structure.
template <class Method, class Argument>
void search_by(std::optional<Method> Kept::*kept, Index bytes_per_row, const RankedSearch& search,
               const Options& options, const Argument& argument) {
  constexpr Index kMostRows = KdTree<4>::kMostRows;
  if (search.keeps_rows() && search.train.rows <= kMostRows) {
    std::optional<Method>& method = search.memo->keep<Kept>().*kept;
    if (!method) method.emplace(search, argument);
    return method->search(search, options);
  }
  const Index step = std::clamp<Index>(options.scratch_bytes / 2 / bytes_per_row, 1, kMostRows);
  for (Index first = 0; first < search.train.rows; first += step) {
    RankedSearch part = search;
    part.train = search.train.slice(first, std::min(step, search.train.rows - first));
    part.first_train += first;
    Method(part, argument).search(part, options);
  }
}

}  // namespace

bool search_ranked(const RankedSearch& search, const Options& options) {
  const DescriptorFormat& format = search.ranking.format;
  if (!suits_tree(search, 20, 400)) {
    if (search.ranking.is_absolute) return false;
    search_by(&Kept::scanner, Panels::most_bytes_per_row(format) + 16, search, options, options);
  } else if (format.columns <= 4) {
    search_by(&Kept::narrow_tree, KdTree<4>::kBytesPerRow, search, options, options.threads);
  } else {
    search_by(&Kept::wide_tree, KdTree<8>::kBytesPerRow, search, options, options.threads);
  }
  return true;
}

void store_bit_ratios(const PairwiseBlock& problem, const Ranking& ranking,
                      const Options& options) {
  constexpr Index kTaskRows = 4 * kKiB;
  constexpr Index kGroupQueries = 8 * kProductQueries;
  const ProductKernel kernel = product_kernel(options.instruction_set);
  const Panels panels({ranking.format}, Code::bits, problem.train, {}, options);
  const Index words = panels.words();
  const Index splits = divide_up(problem.train.rows, kTaskRows);
  std::array<Sieve, kProductQueries> sieves;
  sieves.fill({1, INT_MIN});
  Reporter report(options);
  const auto run_task = [&]<class T>(T* out, Index task) {
    const Index first = task / splits * kGroupQueries;
    const Index count = std::min(kGroupQueries, problem.query.rows - first);
    const Index start = task % splits * kTaskRows;
    const Index end = std::min(start + kTaskRows, problem.train.rows);
    std::vector<Word> coded(words * kProductQueries);
    std::array<int, kProductQueries> bits{};
    ProductTile tile;
    std::array<double, kTallestPanel> distances;
    for (Index q = first; q < first + count; q += kProductQueries) {
      const Index queries = std::min(kProductQueries, first + count - q);
      for (Index i = 0; i < queries; ++i) {
        Word unused = 0;
        bits[i] = static_cast<int>(kernel
                                       .encode(panels.coding(), ScalarType::uint8,
                                               problem.query.row(q + i), Side::query,
                                               &coded[i * words], unused)
                                       .base);
      }
      for (Index row = start; row < end; row += kernel.panel_height) {
        const Word* panel = panels.panel(row / kernel.panel_height);
        kernel.multiply(Code::bits, panel, {coded.data(), kProductQueries, words}, sieves.data(),
                        tile);
        for (Index i = 0; i < queries; ++i) {
          kernel.divide(ranking, bits[i], panel, tile.scores[i].data(), distances.data());
          std::copy_n(distances.begin(), std::min(kernel.panel_height, end - row),
                      out + (q + i) * problem.out.stride + row);
        }
      }
    }
    report(count, end - start);
  };
  parallel_for(divide_up(problem.query.rows, kGroupQueries) * splits, options.threads,
               [&](Index task) {
                 problem.out.type == ScalarType::float32
                     ? run_task(static_cast<float*>(problem.out.data), task)
                     : run_task(static_cast<double*>(problem.out.data), task);
               });
}

}  // namespace gpudist::cpu
