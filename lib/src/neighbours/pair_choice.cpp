#include "neighbours/pair_choice.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace gpudist {
namespace {

using Pairs = std::vector<std::pair<std::int32_t, std::int32_t>>;

/// Where the user has given no order, frame9 comes before frame10.
void add_sequential(const io::Collection& collection, Index reach, Pairs& pairs) {
  std::vector<std::int32_t> order(collection.names.size());
  std::iota(order.begin(), order.end(), 0);
  if (!collection.is_a_list) {
    std::ranges::sort(order, [&](std::int32_t a, std::int32_t b) {
      return strverscmp(collection.names[a].c_str(), collection.names[b].c_str()) < 0;
    });
  }
  for (Index i = 0; i < std::ssize(order); ++i) {
    for (Index j = i + 1; j < std::ssize(order) && j - i <= reach; ++j)
      pairs.emplace_back(order[i], order[j]);
  }
}

void add_most_alike(const Featmatch& job, Context context, const io::Collection& first,
                    const std::optional<io::Collection>& train, Pairs& pairs) {
  const Index queries = std::ssize(first.names);
  const Array rows =
      io::read_global_descriptors(job.global.value(), train ? io::joined(first, *train) : first);
  const MatrixView<const double> all{rows.values<double>().data(), rows.rows(), rows.columns()};
  const Index others = train ? all.rows - queries : queries - 1;
  if (others == 0) return;
  Knn search{.k = std::min(job.top.value(), others),
             .exclude_self = !train,
             .metric = "dot",
             .precision = ScalarType::float64};
  (train ? search.query : search.in) = all.slice(0, queries);
  if (train) search.train = all.slice(queries, others);
  context.progress = nullptr;
  context.kernel.reset();
  const Neighbours found = solve(context, search);
  for (Index i = 0; const Index other : found.index.values<Index>())
    pairs.emplace_back(i++ / found.index.columns(), other + (train ? queries : 0));
}

}  // namespace

PairList choose_pairs(const Featmatch& job, const Context& context, const io::Collection& first,
                      const std::optional<io::Collection>& train) {
  const auto count = static_cast<std::int32_t>(first.images.size());
  if (job.pairs) return io::read_pairs(*job.pairs, first, train ? &*train : nullptr);
  if (job.sequential || job.top) {
    Pairs pairs;
    if (job.sequential) add_sequential(first, *job.sequential, pairs);
    if (job.top) add_most_alike(job, context, first, train, pairs);
    for (auto& [a, b] : pairs) {
      if (a > b) std::swap(a, b);
    }
    std::ranges::sort(pairs);
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
    PairList list;
    for (const auto& [a, b] : pairs) list.add({a, b});
    return list;
  }
  if (train)
    return PairList::across(count, count + static_cast<std::int32_t>(train->images.size()));
  return job.layout == MatchLayout::correspondence ? PairList::square(count) : PairList::all(count);
}

}  // namespace gpudist
