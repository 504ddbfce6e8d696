// The k-d tree on the GPU. One radix sort halves all nodes of a level, and a thread takes a query.

#include <cub/device/device_radix_sort.cuh>

#include "kernels/neighbours/nearest/searcher.hpp"
#include "neighbours/kd_tree.hpp"
#include "neighbours/levels.hpp"

namespace gpudist::cuda::nearest {
namespace {

constexpr int kThreads = 128;
/// Of a value in a key. They only decide how evenly a node is halved.
constexpr int kValueBits = 24;

using Key = std::uint64_t;

struct TreeBuffers {
  Buffer rows, points, nodes;
  bool is_built = false;
};

struct Kept {
  TreeBuffers tree;
  Buffer weights, cuts, keys, order, sorting;
};

template <class Work>
__global__ void __launch_bounds__(kThreads)
    for_each(Index count, const __grid_constant__ Work work) {
  const Index index = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (index < count) work(index);
}

template <int kWidth>
struct Steps {
  using Tree = KdTree<kWidth>;

  struct Number {
    int* rows;
    __device__ void operator()(Index at) const { rows[at] = static_cast<int>(at); }
  };

  struct ChooseCut {
    Tree tree;
    int level;
    typename Tree::Cut* cuts;
    __device__ void operator()(Index index) const { cuts[index] = tree.cut(level, index); }
  };

  struct KeyRow {
    Tree tree;
    int level;
    const typename Tree::Cut* cuts;
    Key* keys;
    __device__ void operator()(Index at) const {
      const Key index = (((at + 1) << level) - 1) / tree.train.rows;
      const auto [column, origin] = cuts[index];
      const auto value = static_cast<float>(tree.value(tree.train, tree.rows[at], column) - origin);
      const unsigned rising = ordered(__float_as_int(value)) ^ INT_MIN;
      keys[at] = index << kValueBits | rising >> (32 - kValueBits);
    }
  };

  struct FillLevel {
    Tree tree;
    int level;
    __device__ void operator()(Index index) const {
      level == tree.depth ? tree.fill_leaf(index) : tree.fill_branch((1 << level) + index);
    }
  };

  struct KeyQuery {
    Tree tree;
    DescriptorRows queries;
    Key* keys;
    int* order;
    __device__ void operator()(Index query) const {
      keys[query] = tree.home(tree.point(queries, query));
      order[query] = static_cast<int>(query);
    }
  };

  struct Search {
    Tree tree;
    DescriptorRows queries;
    const int* order;
    Index first_train;
    MatrixView<Neighbour> nearest;
    __device__ void operator()(Index at) const {
      tree.search(tree.point(queries, order[at]), first_train, nearest.row(order[at]),
                  nearest.columns);
    }
  };
};

template <int kWidth>
class TreeSearch {
 public:
  using Tree = KdTree<kWidth>;
  using Step = Steps<kWidth>;

  TreeSearch(Context::State& context, const RankedSearch& search)
      : stream_(context.stream),
        search_(search),
        buffers_(search.keeps_rows() ? search.memo->keep<TreeBuffers>()
                                     : context.keep<Kept>().tree),
        tree_{search.ranking, search.train},
        longest_(std::max(search.train.rows, search.query.rows)) {
    auto& kept = context.keep<Kept>();
    if (search.ranking.weights != nullptr) {
      tree_.ranking.weights =
          stream_.on_device(search.ranking.weights, search.ranking.format.columns, kept.weights);
    }
    tree_.rows = buffers_.rows.template reserve<int>(search.train.rows);
    tree_.points = buffers_.points.template reserve<typename Tree::Point>(search.train.rows);
    tree_.nodes = buffers_.nodes.template reserve<typename Tree::Node>(2 * tree_.leaves());
    cuts_ = kept.cuts.reserve<typename Tree::Cut>(tree_.leaves());
    keys_ = kept.keys.reserve<Key>(2 * longest_);
    order_ = kept.order.reserve<int>(2 * longest_);
    sort(order_, longest_, 64);
    sorting_ = kept.sorting.reserve<std::uint8_t>(sorting_bytes_);
  }

  void operator()() {
    if (!search_.keeps_rows() || !buffers_.is_built) build();
    // The threads of a warp then take much the same way.
    launch(search_.query.rows, typename Step::KeyQuery{tree_, search_.query, keys_, order_});
    sort(order_, search_.query.rows, tree_.depth + 1);
    launch(search_.query.rows, typename Step::Search{tree_, search_.query, order_,
                                                     search_.first_train, search_.nearest});
  }

 private:
  template <class Work>
  void launch(Index count, const Work& work) const {
    for_each<<<divide_up(count, kThreads), kThreads, 0, stream_.get()>>>(count, work);
    check_launch();
  }

  /// By `keys_`. Until there is memory for it, this only finds how much it needs.
  void sort(int* values, Index count, int bits) {
    cub::DoubleBuffer<Key> keys(keys_, keys_ + longest_);
    cub::DoubleBuffer<int> both(values, order_ + longest_);
    check(cub::DeviceRadixSort::SortPairs(sorting_, sorting_bytes_, keys, both,
                                          static_cast<int>(count), 0, bits, stream_.get()),
          "sort on the GPU");
    if (both.Current() != values) stream_.copy(values, both.Current(), count);
  }

  void build() {
    const Index rows = search_.train.rows;
    launch(rows, typename Step::Number{tree_.rows});
    for (int level = 0; level < tree_.depth; ++level) {
      launch(Index{1} << level, typename Step::ChooseCut{tree_, level, cuts_});
      launch(rows, typename Step::KeyRow{tree_, level, cuts_, keys_});
      sort(tree_.rows, rows, level + kValueBits);
    }
    for (int level = tree_.depth; level >= 0; --level)
      launch(Index{1} << level, typename Step::FillLevel{tree_, level});
    buffers_.is_built = true;
  }

  const Stream& stream_;
  RankedSearch search_;
  TreeBuffers& buffers_;
  Tree tree_;
  Index longest_;
  typename Tree::Cut* cuts_ = nullptr;
  Key* keys_ = nullptr;
  int* order_ = nullptr;
  void* sorting_ = nullptr;
  std::size_t sorting_bytes_ = 0;
};

}  // namespace

std::optional<Prepared> prepare_tree(Context::State& context, const RankedSearch& search,
                                     const Options& options) {
  const Index columns = search.ranking.format.columns;
  const Index rows = std::max(search.train.rows, search.query.rows);
  // A thread keeps its list in global memory, where a place costs as much as scanning so many rows.
  constexpr Index kRowsPerPlace = 2000;
  if (options.kernel || search.nearest.columns * kRowsPerPlace > search.train.rows ||
      !suits_tree(search, 100, kKiB << std::min<Index>(columns, 4)) ||
      rows > std::min(KdTree<8>::kMostRows, options.scratch_bytes / KdTree<8>::kBytesPerRow)) {
    return std::nullopt;
  }
  if (columns <= 4) return Prepared{"k-d tree", TreeSearch<4>(context, search)};
  return Prepared{"k-d tree", TreeSearch<8>(context, search)};
}

}  // namespace gpudist::cuda::nearest
