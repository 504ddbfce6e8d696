#include "neighbours/cpu/training_set.hpp"

#include <algorithm>
#include <vector>

#include "neighbours/cpu/descriptors.hpp"
#include "neighbours/cpu/shortlist.hpp"

namespace gpudist::cpu {
namespace {

// Packing a row costs as much as a few direct measures, and a panel is as dear part empty as full.
constexpr Index kFewestQueries = 5;
constexpr Index kFewestRows = 16;
// Measuring one row takes as long as a finer code adds to the products of this many.
constexpr Index kProductsPerMeasure = 64;
// While a panel stays in the first cache, a group of queries passes it from the second.
constexpr Index kGroupBytes = 192 * kKiB;

}  // namespace

/// Consecutive queries, coded and padded to whole tiles, with their shortlists.
class TrainingSet::Group {
 public:
  Group(const TrainingSet& set, DescriptorRows queries, Index first_train,
        MatrixView<Neighbour> nearest)
      : set_(set),
        panels_(set.panels_.value()),
        queries_(queries),
        coded_(round_up(queries.rows, kProductQueries) * panels_.words()),
        sieves_(round_up(queries.rows, kProductQueries)) {
    lists_.reserve(queries.rows);
    for (Index q = 0; q < queries.rows; ++q) {
      Word start = 0;
      const RowTerms terms =
          set.kernel_.encode(panels_.coding(), set.ranking_.format.type, queries.row(q),
                             Side::query, &coded_[q * panels_.words()], start);
      const Shortlist& list =
          lists_.emplace_back(Levels(set.ranking_, panels_.coding(), terms),
                              std::span(nearest.row(q), nearest.columns), first_train);
      sieves_[q] = list.levels().sieve(list.bar());
    }
  }

  Index search(Range positions) {
    const Index height = set_.kernel_.panel_height;
    const Index words = panels_.words();
    ProductTile tile;
    for (Index start = positions.first / height * height; start < positions.end();
         start += height) {
      const Index first = std::max<Index>(positions.first - start, 0);
      const Index end = std::min(positions.end() - start, height);
      const std::uint64_t present = ~std::uint64_t{0} >> (64 - (end - first)) << first;
      const Word* panel = panels_.panel(start / height);
      for (Index q = 0; q < queries_.rows; q += kProductQueries) {
        if (!set_.kernel_.multiply(panels_.coding().code, panel,
                                   {&coded_[q * words], kProductQueries, words}, &sieves_[q], tile))
          continue;
        for (Index i = 0; i < std::min(kProductQueries, queries_.rows - q); ++i) {
          if (const std::uint64_t lanes = tile.passed[i] & present)
            shortlist(q + i, start, panel, tile.scores[i].data(), lanes);
        }
      }
    }
    for (Index q = 0; q < queries_.rows; ++q) settle(q, true);
    return further_;
  }

 private:
  void shortlist(Index query, Index start, const Word* panel, const int* scores,
                 std::uint64_t lanes) {
    Shortlist& list = lists_[query];
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      const int level =
          list.levels().level_of(scores[lane], sieves_[query], static_cast<int>(panel[lane]));
      if (level < list.bar()) continue;
      const auto row = static_cast<int>(set_.row_at(start + lane));
      if (!list.add(row, level, panels_.slack(start + lane))) settle(query, false);
    }
    sieves_[query] = list.levels().sieve(list.bar());
  }

  void settle(Index query, bool is_last) {
    const auto distance_of = [&](Index row) { return set_.distance(queries_.row(query), row); };
    further_ += lists_[query].settle(distance_of, found_, is_last);
  }

  const TrainingSet& set_;
  const Panels& panels_;
  DescriptorRows queries_;
  std::vector<Word> coded_;
  std::vector<Sieve> sieves_;
  std::vector<Shortlist> lists_;
  std::vector<Neighbour> found_;
  Index further_ = 0;
};

TrainingSet::TrainingSet(const RankedSearch& search, std::vector<Index> chosen,
                         const Options& options)
    : ranking_(search.ranking),
      train_(search.train),
      chosen_(std::move(chosen)),
      instruction_set_(options.instruction_set),
      kernel_(product_kernel(instruction_set_)),
      thread_bytes_(options.scratch_bytes / 4 / options.threads) {
  if (search.nearest.data != nullptr) pack(search, options);
}

TrainingSet::TrainingSet(const DescriptorSearch& search, const Options& options)
    : TrainingSet({{search.format}, search.query, search.train}, {}, options) {
  // Bits have a kernel of their own for two neighbours.
  if (search.format.metric != Metric::hamming)
    pack({ranking_, search.query, search.train, 0, {nullptr, 0, 2}}, options);
}

// A few queries show whether a code's bound leaves too many rows to measure.
void TrainingSet::pack(const RankedSearch& search, const Options& options) {
  constexpr Index kProbedRows = 8 * kKiB;
  const DescriptorFormat& format = ranking_.format;
  const Index queries = search.keeps_rows() ? kMiB : search.query.rows;
  const Index k = search.nearest.columns;
  if (format.metric == Metric::hamming) {
    panels_.emplace(ranking_, Code::bits, train_, chosen_, options);
    return;
  }
  if (queries < kFewestQueries || positions() < kFewestRows) return;
  const Index probes = std::min(kProductQueries, search.query.rows);
  const Index rows = std::min(positions(), std::max(kProbedRows, 512 * k));
  std::vector<std::uint8_t> probed;
  std::vector<Neighbour> before(probes * k);
  for (Index i = 0; i < probes; ++i) {
    const Index query = (2 * i + 1) * search.query.rows / (2 * probes);
    probed.insert(probed.end(), search.query.row(query), search.query.row(query + 1));
    if (search.nearest.rows > 0) std::copy_n(search.nearest.row(query), k, &before[i * k]);
  }
  for (const Code code : kernel_.codes) {
    // In few columns, neighbours are closer than bytes can tell.
    const bool is_rounded = Frame::is_rounded(format);
    if (code == Code::bytes && is_rounded &&
        (format.columns <= 16 || format.columns > kMostByteColumns))
      continue;
    panels_.reset();
    panels_.emplace(ranking_, code, train_, chosen_, options);
    if (!is_rounded || code == Code::floats) return;
    std::vector<Neighbour> lists = before;
    const Index further = this->search({probed.data(), probes, train_.columns}, {0, rows},
                                       search.first_train, {lists.data(), probes, k});
    // Packing again costs as much as kFewestQueries measures of each row.
    if (further * queries <= probes * rows * (kFewestQueries + queries / kProductsPerMeasure))
      return;
  }
}

Index TrainingSet::bytes_per_row(const DescriptorFormat& format) {
  return format.metric == Metric::hamming ? 0 : Panels::most_bytes_per_row(format);
}

double TrainingSet::distance(const std::uint8_t* query, Index row) const {
  return kernel_.distance(ranking_, query, train_.row(row));
}

Index TrainingSet::search(DescriptorRows queries, Range positions, Index first_train,
                          MatrixView<Neighbour> nearest) const {
  const Index k = nearest.columns;
  if (!panels_) {
    std::vector<std::vector<Neighbour>> found(queries.rows);
    for (Index at = positions.first; at < positions.end(); ++at) {
      for (Index q = 0; q < queries.rows; ++q) {
        const Neighbour candidate{distance(queries.row(q), row_at(at)), first_train + row_at(at)};
        if (is_nearer(candidate, nearest.row(q)[k - 1])) found[q].push_back(candidate);
        if (std::ssize(found[q]) > k / 2 || at + 1 == positions.end())
          merge_into(std::span(nearest.row(q), k), found[q]);
      }
    }
    return 0;
  }
  // However wide the rows, several tiles share each fetch of a panel.
  const Index query_bytes = panels_->words() * kBytesOf<Word>;
  const Index wanted = std::max(kGroupBytes / (query_bytes + 256), 8 * kProductQueries);
  const Index most =
      std::clamp<Index>(thread_bytes_ / (query_bytes + Shortlist::bytes(k)), 1, wanted);
  const Index step =
      round_up(divide_up(queries.rows, divide_up(queries.rows, most)), kProductQueries);
  Index further = 0;
  for (Index first = 0; first < queries.rows; first += step) {
    const Index count = std::min(step, queries.rows - first);
    further += Group(*this, queries.slice(first, count), first_train, nearest.slice(first, count))
                   .search(positions);
  }
  return further;
}

void TrainingSet::search_two(DescriptorRows queries, Index first_row, Index rows,
                             std::span<TwoMeasured> nearest) const {
  if (ranking_.format.metric == Metric::hamming) {
    std::vector<TwoNearest> found(queries.rows);
    hamming_kernel(instruction_set_)({queries, train_.slice(first_row, rows)}, found.data());
    for (Index q = 0; q < queries.rows; ++q) {
      std::ranges::copy(found[q].index, nearest[q].index);
      std::ranges::copy(found[q].distance, nearest[q].distance);
    }
    return;
  }
  std::vector<Neighbour> lists(2 * queries.rows);
  if (rows > 0) search(queries, {first_row, rows}, 0, {lists.data(), queries.rows, 2});
  std::ranges::fill(nearest, TwoMeasured{});
  for (Index i = 0; i < std::ssize(lists); ++i) {
    if (lists[i].index >= 0) nearest[i / 2].offer(lists[i].index - first_row, lists[i].distance);
  }
}

}  // namespace gpudist::cpu
