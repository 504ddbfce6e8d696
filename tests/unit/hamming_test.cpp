#include "gpudist/cpu/hamming.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "reference/bit_sets.hpp"
#include "support/catch.hpp"
#include "support/descriptors.hpp"
#include "support/device_copy.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

BitRows view(const BitSet& set) { return {set.bytes.data(), set.rows, set.row_bytes}; }

Answer as_answer(const TwoNearest& found) {
  return {found.index[0], found.index[1], found.distance[0], found.distance[1]};
}

std::vector<TwoNearest> search(const Path& path, const BitSet& query, const BitSet& train) {
  std::vector<TwoNearest> found(query.rows, {{7, 7}, {7, 7}});
  if constexpr (cuda::kBuilt) {
    if (path.gpu != nullptr) cuda::solve(*path.gpu, {view(query), view(train)}, found, path.cuda);
  }
  if (path.gpu == nullptr) cpu::solve({view(query), view(train)}, found, path.cpu);
  return found;
}

void require_equal(std::span<const TwoNearest> found, const std::vector<Answer>& expected) {
  REQUIRE(found.size() == expected.size());
  for (std::size_t row = 0; row < expected.size(); ++row) {
    if (as_answer(found[row]) == expected[row]) continue;
    CAPTURE(row);
    REQUIRE(as_answer(found[row]) == expected[row]);
  }
}

void require_on_all_paths(const BitSet& query, const BitSet& train,
                          const std::vector<Answer>& expected) {
  for (const Path& path : paths()) {
    CAPTURE(seed(), path.name, query.rows, train.rows, query.row_bytes);
    require_equal(search(path, query, train), expected);
  }
}

void require_naive_answers(Index queries, Index rows, Index row_bytes, std::mt19937& random) {
  const Texture texture = kTextures.at(random() % kTextures.size());
  const BitSet train = random_bits(rows, row_bytes, texture, random);
  BitSet query = random_bits(queries, row_bytes, kTextures.at(random() % kTextures.size()), random);
  for (Index row = 0; row < queries && rows > 0; row += 3) {
    std::copy_n(view(train).row(static_cast<Index>(random() % rows)), row_bytes,
                &query.bytes[row * row_bytes]);
  }
  require_on_all_paths(query, train, naive_answers(query, train));
}

std::vector<Index> around(std::initializer_list<Index> edges) {
  std::vector<Index> sizes;
  for (const Index edge : edges) sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
  return sizes;
}

struct Matched {
  std::vector<TwoNearest> nearest;
  std::vector<Index> match;
};

Matched stream_matches(const Path& path, const BitSet& query, const BitSet& train,
                       const MatchRule& rule, Index memory_limit = kGiB) {
  Matched all;
  const auto keep = [&](const MatchedPass<TwoNearest>& pass) {
    REQUIRE(pass.first_query == std::ssize(all.match));
    all.nearest.insert(all.nearest.end(), pass.nearest.begin(), pass.nearest.end());
    all.match.insert(all.match.end(), pass.match.begin(), pass.match.end());
  };
  match_on<TwoNearest>(
      path, memory_limit,
      {{Metric::hamming, ScalarType::uint8, query.row_bytes}, view(query), view(train)}, rule,
      keep);
  return all;
}

void require_matches(const BitSet& query, const BitSet& train, const MatchRule& rule,
                     const std::vector<Index>& expected) {
  for (const Path& path : paths()) {
    CAPTURE(path.name);
    REQUIRE(stream_matches(path, query, train, rule).match == expected);
  }
}

/// One all-zero query, and training rows at the given distances from it.
void require_match_at(const std::vector<int>& distances, const MatchRule& rule, Index expected) {
  BitSet train{std::ssize(distances), 64};
  for (Index row = 0; row < train.rows; ++row) train.set_leading_bits(row, distances[row]);
  require_matches({1, 64}, train, rule, {expected});
}

}  // namespace

TEST_CASE("Hamming neighbours are right for row counts around every tile edge") {
  std::mt19937 random(seed());
  for (const Index row_bytes : {32, 61, 64, 96, 128, 200}) {
    for (const Index rows : around({1, 16, 32, 64, 128, 256, 512, 1024, 2048, 2560})) {
      require_naive_answers(9 + static_cast<Index>(random() % 30), rows, row_bytes, random);
    }
    for (const Index queries : around({1, 8, 16, 64, 128, 400, 512, 768, 1024, 1536})) {
      require_naive_answers(queries, 100 + static_cast<Index>(random() % 100), row_bytes, random);
    }
  }
}

TEST_CASE("Hamming neighbours are right for every width", "[racecheck]") {
  std::mt19937 random(seed());
  for (Index row_bytes = 1; row_bytes <= 131; ++row_bytes) {
    require_naive_answers(1 + static_cast<Index>(random() % 80),
                          static_cast<Index>(random() % 1200), row_bytes, random);
  }
  for (const Index row_bytes : around({256, 682, 4096})) {
    require_naive_answers(20, 300, row_bytes, random);
  }
  require_naive_answers(2, 3, kMaxDescriptorBytes, random);
}

TEST_CASE("Hamming neighbours are right when few queries share many rows", "[large]") {
  std::mt19937 random(seed());
  for (const Index queries : {1, 5, 70}) require_naive_answers(queries, 150'001, 32, random);
  require_naive_answers(2, 4'200'000, 3, random);
}

TEST_CASE("Row numbers and products of counts do not overflow at 47,000 x 47,000", "[large]") {
  std::mt19937 random(seed());
  const BitSet set = random_bits(47'000, 8, Texture::uniform, random);
  for (const Path& path : paths()) {
    if (path.gpu == nullptr && path.name != paths().front().name) continue;  // the others take long
    CAPTURE(path.name);
    const std::vector<TwoNearest> found = search(path, set, set);
    Index found_themselves = 0;
    for (Index row = 0; row < set.rows; ++row) {
      found_themselves += found[row].index[0] == row ? 1 : 0;
      if (row % 997 == 0) REQUIRE(as_answer(found[row]) == naive_answer(set, row, set));
    }
    REQUIRE(found_themselves == set.rows);
  }
}

TEST_CASE("The best row is found when it is alone in the last tile") {
  for (const Index rows : {17, 33, 65, 129, 257, 513, 1025, 2049}) {
    BitSet train{rows, 64};
    for (Index row = 0; row < rows - 1; ++row) train.set_leading_bits(row, 100);
    require_on_all_paths({9, 64}, train, std::vector(9, Answer{rows - 1, 0, 0, 100}));
  }
}

TEST_CASE("Padding never wins") {
  BitSet train{3, 64};
  std::ranges::fill(train.bytes, 0xFF);
  require_on_all_paths({1, 64}, train, {{0, 1, 512, 512}});
  require_matches({1, 64}, train, {.threshold = 5}, {-1});
}

TEST_CASE("Ties go to the lowest index") {
  std::mt19937 random(seed());
  BitSet train = random_bits(1000, 64, Texture::uniform, random);
  train.fill_row(7, 0);
  train.fill_row(900, 0);
  require_on_all_paths({1, 64}, train, {{7, 900, 0, 0}});
  require_matches({1, 64}, train, {.threshold = 5}, {-1});
}

TEST_CASE("Each test is exact at its boundary") {
  require_match_at({10, 15}, {.threshold = 5}, -1);
  require_match_at({10, 16}, {.threshold = 5}, 0);
  require_match_at({100, 55}, {.ratio = UnitDecimal::parse("0.55")}, -1);
  require_match_at({100, 54}, {.ratio = UnitDecimal::parse("0.55")}, 1);
  require_match_at({30, 90}, {.max_distance = 30}, 0);
  require_match_at({31, 90}, {.max_distance = 30}, -1);
}

TEST_CASE("One training row passes the tests on d2, and none matches nothing") {
  require_match_at({400}, {.threshold = 500, .ratio = UnitDecimal::parse("0.1")}, 0);
  require_match_at({}, {.max_distance = 500, .mutual = true}, -1);
}

TEST_CASE("A mutual match is picked from both sides") {
  require_matches({2, 1, {0b110, 0b111}}, {2, 1, {0b111, 0b000}}, {.mutual = true}, {-1, 0});
}

TEST_CASE("Streamed mutual matches are right under any memory limit", "[large]") {
  std::mt19937 random(seed());
  const auto pick = [](const Answer& answer) {
    return answer[1] < 0 || answer[3] - answer[2] > 1 ? answer[0] : -1;
  };
  for (const Index memory_limit : {24 * kKiB, 100 * kKiB, kGiB}) {
    for (const Index row_bytes : {5, 64}) {
      const BitSet query = random_bits(300, row_bytes, Texture::uniform, random);
      const BitSet train = random_bits(700, row_bytes, Texture::uniform, random);
      const std::vector<Answer> forward = naive_answers(query, train);
      const std::vector<Answer> reverse = naive_answers(train, query);
      std::vector<Index> expected(query.rows, -1);
      for (Index row = 0; row < query.rows; ++row) {
        const Index match = pick(forward[row]);
        if (match >= 0 && pick(reverse[match]) == row) expected[row] = match;
      }
      REQUIRE(std::ranges::count(expected, -1) < query.rows);
      for (const Path& path : paths()) {
        CAPTURE(seed(), path.name, memory_limit, row_bytes);
        const Matched got =
            stream_matches(path, query, train, {.threshold = 1, .mutual = true}, memory_limit);
        require_equal(got.nearest, forward);
        REQUIRE(got.match == expected);
      }
    }
  }
}

#if GPUDIST_HAS_CUDA
TEST_CASE("A Hamming search takes arrays on the device, at any alignment", "[racecheck]") {
  if (gpu() == nullptr) return;
  std::mt19937 random(seed());
  const BitSet query = random_bits(500, 64, Texture::uniform, random);
  const BitSet train = random_bits(700, 64, Texture::uniform, random);
  for (const int offset : {0, 1}) {
    std::vector<std::uint8_t> shifted = train.bytes;
    shifted.insert(shifted.begin(), offset, 0);
    const DeviceCopy query_bytes(query.bytes);
    const DeviceCopy train_bytes(shifted);
    const DeviceCopy found(std::vector<TwoNearest>(query.rows));
    cuda::solve(
        *gpu(),
        {{query_bytes.data(), query.rows, 64}, {train_bytes.data() + offset, train.rows, 64}},
        found.span());
    require_equal(found.download(), naive_answers(query, train));
  }
}
#endif

TEST_CASE("Malformed searches are refused") {
  for (const Path& path : paths()) {
    REQUIRE_THROWS_AS(search(path, {1, 32}, {1, 64}), InputError);
    REQUIRE_THROWS_AS(search(path, {1, 0}, {1, 0}), InputError);
    REQUIRE_THROWS_AS(stream_matches(path, {1, 64}, {1, 64}, {}, 100), InputError);
  }
}

TEST_CASE("Ratios are read exactly as typed") {
  for (const char* text : {"0.8", ".8", "8e-1", "+0.80", "0.800000000000000000000"}) {
    REQUIRE(UnitDecimal::parse(text).value_or(UnitDecimal{}).units == UnitDecimal::kOne / 10 * 8);
  }
  for (const char* text : {"", ".", "1.1", "-0.5", "0,8", "nan", "1e-19", "0.8x", "0.-8"}) {
    CAPTURE(text);
    REQUIRE_FALSE(UnitDecimal::parse(text).has_value());
  }
}

}  // namespace gpudist::test
