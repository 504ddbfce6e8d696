#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Finds the points near a place, by their first two coordinates. They are sorted into strips along
/// x, so an empty part of the field costs nothing.
class PlaneIndex {
 public:
  struct Entry {
    double x, y;
    Index number;
  };

  /// Searches are fastest with a radius near `strip_width`.
  PlaneIndex(std::vector<Entry> entries, double strip_width)
      : entries_(std::move(entries)), width_(strip_width) {
    std::ranges::sort(entries_, {}, &Entry::y);
    for (auto first = entries_.begin(); first != entries_.end();) {
      const auto end =
          std::ranges::upper_bound(first, entries_.end(), first->y + width_, {}, &Entry::y);
      strips_.push_back({first->y, end[-1].y, first - entries_.begin(), end - entries_.begin()});
      std::ranges::sort(first, end, {},
                        [](const Entry& entry) { return std::pair(entry.x, entry.number); });
      first = end;
    }
  }

  /// For items whose member `at` starts with x and y.
  template <class Items>
  static PlaneIndex of(const Items& items, double strip_width) {
    std::vector<Entry> entries;
    entries.reserve(items.size());
    for (const auto& item : items) entries.push_back({item.at[0], item.at[1], std::ssize(entries)});
    return {std::move(entries), strip_width};
  }

  /// In an order in which neighbours follow each other.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Calls `use(entry, squared distance)`, until that returns false.
  template <class Use>
  void while_near(double x, double y, double radius, Use use) const {
    auto strip = std::ranges::lower_bound(strips_, y - radius, {}, &Strip::highest);
    for (; strip != strips_.end() && strip->lowest <= y + radius; ++strip) {
      const auto end = entries_.begin() + strip->end;
      auto entry =
          std::ranges::lower_bound(entries_.begin() + strip->first, end, x - radius, {}, &Entry::x);
      for (; entry != end && entry->x <= x + radius; ++entry) {
        const double squared = (entry->x - x) * (entry->x - x) + (entry->y - y) * (entry->y - y);
        if (squared <= radius * radius && !use(*entry, squared)) return;
      }
    }
  }

  template <class Use>
  void for_each_near(double x, double y, double radius, Use use) const {
    while_near(x, y, radius, [&](const Entry& entry, double squared) {
      use(entry, squared);
      return true;
    });
  }

  /// Up to `most`.
  Index count_near(double x, double y, double radius, Index most) const {
    Index count = 0;
    while_near(x, y, radius,
               [&](const Entry& /*entry*/, double /*squared*/) { return ++count < most; });
    return count;
  }

 private:
  struct Strip {
    double lowest, highest;
    Index first, end;
  };

  std::vector<Entry> entries_;
  double width_;
  std::vector<Strip> strips_;
};

}  // namespace gpudist
