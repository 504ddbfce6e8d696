#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "neighbours/levels.hpp"

namespace gpudist::cpu {

inline constexpr auto kNearer = [](const Neighbour& a, const Neighbour& b) {
  return is_nearer(a, b);
};

/// Merges `found`, which is in any order, into a list.
inline void merge_into(std::span<Neighbour> list, std::vector<Neighbour>& found) {
  std::ranges::sort(found, kNearer);
  // From the end: first past the entries that drop out, and then into place.
  auto old = std::ssize(list);
  for (auto fresh = std::ssize(found); fresh > 0;) {
    const Index place = old + fresh - 1;
    const bool is_old = old > 0 && is_nearer(found[fresh - 1], list[old - 1]);
    const Neighbour entry = is_old ? list[--old] : found[--fresh];
    if (place < std::ssize(list)) list[place] = entry;
  }
  found.clear();
}

/// One query's rows that their scores cannot exclude from its list. Most are excluded by later
/// rows, so they wait here until there is no room, or the scan ends.
class Shortlist {
 public:
  static constexpr Index bytes(Index k) { return 8 * capacity(k) + 4 * k + 128; }

  /// Rows will be numbered from `first_row`.
  Shortlist(const Levels& levels, std::span<Neighbour> nearest, Index first_row)
      : levels_(levels),
        nearest_(nearest),
        first_row_(first_row),
        bar_(levels.bar(first_row, nearest.back())) {
    waiting_.reserve(32);
  }

  const Levels& levels() const { return levels_; }
  /// No row below this level can enter the list.
  int bar() const { return bar_; }

  /// Takes a row that reaches the bar. Returns false if it is time to settle().
  bool add(int row, int level, float slack) {
    waiting_.push_back({level, row});
    // The k highest floors are a heap, with the lowest on top.
    if (const int floor = levels_.floor(level, slack); floor > bar_) {
      if (floors_.size() == nearest_.size()) {
        std::ranges::pop_heap(floors_, std::greater());
        floors_.pop_back();
      }
      floors_.push_back(floor);
      std::ranges::push_heap(floors_, std::greater());
      if (floors_.size() == nearest_.size()) bar_ = std::max(bar_, floors_[0]);
    }
    const Index room = capacity(std::ssize(nearest_));
    if (std::ssize(waiting_) < room) return true;
    drop_excluded();
    return std::ssize(waiting_) < room / 4 * 3;
  }

  /// Measures the k most promising rows, after which the last distance is nearly final, and then
  /// those of the rest that it does not exclude. Returns how many of the latter it measured.
  template <class Measure>
  Index settle(const Measure& distance_of, std::vector<Neighbour>& found, bool is_last) {
    drop_excluded();
    const auto best = waiting_.begin() + std::min(std::ssize(nearest_), std::ssize(waiting_));
    std::ranges::nth_element(waiting_, best, std::greater(), &Entry::level);
    Index further = 0;
    for (const std::span part : {std::span(waiting_.begin(), best), {best, waiting_.end()}}) {
      further = 0;
      for (const auto [level, row] : part) {
        if (!levels_.may_beat(level, first_row_ + row, nearest_.back())) continue;
        const Neighbour candidate{distance_of(row), first_row_ + row};
        if (is_nearer(candidate, nearest_.back())) found.push_back(candidate);
        ++further;
      }
      merge_into(nearest_, found);
    }
    waiting_.clear();
    if (!is_last) bar_ = std::max(bar_, levels_.bar(first_row_, nearest_.back()));
    return further;
  }

 private:
  struct Entry {
    int level;
    int row;
  };

  static constexpr Index capacity(Index k) { return 12 * k + 256; }

  void drop_excluded() {
    std::erase_if(waiting_, [this](const Entry& entry) { return entry.level < bar_; });
  }

  Levels levels_;
  std::span<Neighbour> nearest_;
  Index first_row_;
  int bar_;
  std::vector<int> floors_;
  std::vector<Entry> waiting_;
};

}  // namespace gpudist::cpu
