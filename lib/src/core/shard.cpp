#include "gpudist/core/types.hpp"

namespace gpudist {
namespace {

/// The position, from 0 to `items`, at which the rising function `work` is nearest to `wanted`.
Index nearest_cut(Index items, const std::function<double(Index)>& work, double wanted) {
  Index low = 0;
  Index high = items;
  while (high - low > 1) {
    const Index middle = low + (high - low) / 2;
    (work(middle) < wanted ? low : high) = middle;
  }
  return wanted - work(low) < work(high) - wanted ? low : high;
}

}  // namespace

Range Shard::of(Index items) const {
  // items * part / count, without the overflow.
  const auto cut = [&](Index part) { return items / count * part + items % count * part / count; };
  return {cut(index), cut(index + 1) - cut(index)};
}

Range Shard::of(Index items, const std::function<double(Index)>& work_before) const {
  // An item with nothing to compute still has a result to write.
  const auto work = [&](Index item) { return work_before(item) + static_cast<double>(item); };
  const auto cut = [&](int part) -> Index {
    if (part == 0) return 0;
    return part == count ? items : nearest_cut(items, work, work(items) * part / count);
  };
  const Index first = cut(index);
  return {first, cut(index + 1) - first};
}

}  // namespace gpudist
