#include <algorithm>
#include <random>
#include <vector>

#include "core/pair_list.hpp"
#include "support/catch.hpp"

namespace gpudist::test {

TEST_CASE("Even shards cover a job of any size, and differ by one item at most") {
  for (const Index items : {Index{0}, Index{1}, Index{10}, (Index{1} << 62) + 5}) {
    for (const int count : {1, 3, 11, 1000}) {
      Index end = 0;
      for (int index = 0; index < count; ++index) {
        const Range range = Shard{index, count}.of(items);
        REQUIRE(range.first == end);
        REQUIRE((range.count == items / count || range.count == items / count + 1));
        end = range.end();
      }
      REQUIRE(end == items);
    }
  }
}

TEST_CASE("Shards of pairs are the whole list in order, each near its share of the work") {
  constexpr int kImages = 9;
  const std::vector<Index> rows{500, 0, 3, 40, 40, 0, 0, 700, 1};
  std::mt19937 random(1);
  std::vector<ImagePair> added;
  PairList typed;
  for (int i = 0; i < 300; ++i) {
    added.push_back({static_cast<int>(random() % 3), static_cast<int>(random() % 3)});
    typed.add(added.back());
  }
  for (Index i = 0; i < typed.size(); ++i) {
    REQUIRE((typed[i].a == added[i].a && typed[i].b == added[i].b));
  }

  for (const PairList& list :
       {typed, PairList(), PairList::all(kImages), PairList::triangle(kImages),
        PairList::square(kImages), PairList::across(4, kImages)}) {
    double total = 0;
    double largest = 0;
    for (Index i = 0; i < list.size(); ++i) {
      const auto work = static_cast<double>(rows[list[i].a] * rows[list[i].b] + 1);
      total += work;
      largest = std::max(largest, work);
    }
    for (const int count : {1, 2, 7, 400}) {
      PairList joined;
      for (int index = 0; index < count; ++index) {
        const PairList part = list.slice(list.share_of({index, count}, rows));
        REQUIRE(part.comparisons(rows) <= total / count + largest);
        for (Index i = 0; i < part.size(); ++i) joined.add(part[i]);
      }
      REQUIRE(joined == list);
    }
  }
}

}  // namespace gpudist::test
