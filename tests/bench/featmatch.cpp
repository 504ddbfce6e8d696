#include <algorithm>
#include <stdexcept>

#include "data.hpp"
#include "neighbours/cpu/collection_matcher.hpp"
#include "kernels/neighbours/collection_matcher.hpp"
#include "jobs.hpp"
#include "support/descriptors.hpp"

namespace gpudist::bench {
namespace {

/// Images of equal size, each to be matched with all later ones.
struct Collection {
  test::NumberSet rows;
  Index image_rows = 0;
  std::vector<Index> offsets{0};
  std::vector<ImagePair> pairs;

  test::NumberSet image(Index index) const { return rows.slice(offsets[index], image_rows); }
};

/// `file` holds the raw rows that bench/featmatch.py made.
Collection read_collection(const Arguments& arguments) {
  const bool are_bytes = arguments.text("type") == "uint8";
  Collection images{
      {are_bytes ? test::Element::uint8 : test::Element::float32, arguments.number("columns")},
      arguments.number("rows")};
  images.rows.bytes = read_raw<std::uint8_t>(arguments.text("file"));
  const auto count = static_cast<int>(images.rows.rows() / images.image_rows);
  for (int a = 0; a < count; ++a) {
    images.offsets.push_back((a + 1) * images.image_rows);
    for (int b = a + 1; b < count; ++b) images.pairs.push_back({a, b});
  }
  if (images.pairs.empty()) throw std::runtime_error("the file holds fewer than two images");
  return images;
}

void check_last_pair(const Collection& images, const test::NaiveRule& rule,
                     const std::vector<test::Neighbour>& found) {
  constexpr Index kStride = 41;
  const auto [a, b] = images.pairs.back();
  const auto expected = naive_matches(rule, images.image(a), images.image(b), kStride);
  for (Index i = 0; i < std::ssize(expected); ++i) {
    if (found.at(i * kStride) != expected[i]) {
      throw std::runtime_error("wrong match for query " + std::to_string(i * kStride));
    }
  }
}

/// Times all work from the raw rows, once they are in the back end's memory, to the matches.
template <class Matcher, class Options, class... Context>
void time_matcher(const Collection& images, const test::NaiveRule& rule, const Options& options,
                  Context&... context) {
  Timings timings;
  Matcher matcher(context..., format_of(rule.recipe, images.rows), rule_of(rule), options, timings);
  std::vector<test::Neighbour> last;
  const auto keep_last = [&](const PairMatches& found) {
    const Index pairs = std::ssize(found.offsets) - 1;
    if (found.first_pair + pairs < std::ssize(images.pairs)) return;
    last = test::by_query(found, pairs - 1, images.image_rows);
  };
  const auto run = [&] {
    timings.compute = 0;
    matcher.hold(images.offsets, rows_in_memory(view(images.rows)));
    matcher.match(images.pairs, keep_last);
    return timings;
  };
  report_median(run);
  check_last_pair(images, rule, last);
}

}  // namespace

void time_featmatch(const Arguments& arguments) {
  const Collection images = read_collection(arguments);
  test::NaiveRule rule{.mutual = arguments.number("mutual") != 0};
  if (arguments.number("nearest") == 0) rule.ratio_percent = 80;
  if (!arguments.on_gpu()) {
    time_matcher<cpu::CollectionMatcher>(images, rule, arguments.cpu_options());
  } else if constexpr (cuda::kBuilt) {
    cuda::Context context;
    time_matcher<cuda::CollectionMatcher>(images, rule, arguments.gpu_options(), context);
  }
}

}  // namespace gpudist::bench
