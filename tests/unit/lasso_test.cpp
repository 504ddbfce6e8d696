#include "gpudist/cpu/lasso.hpp"

#include <array>
#include <cmath>

#include "core/floats.hpp"
#include "gpudist/core/error.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "reference/group_lasso.hpp"
#include "support/catch.hpp"
#include "support/device_copy.hpp"
#include "support/lasso_case.hpp"

namespace gpudist::test {
namespace {

constexpr Index kWhole = Grouping::kWhole;
constexpr std::array kTypes{ScalarType::float16, ScalarType::bfloat16, ScalarType::float32,
                            ScalarType::float64};

/// Checks every path against the reference, and that threads and tiles change no bit.
void require_right(const LassoCase& test) {
  for (Path path : lasso_paths()) {
    CAPTURE(test.text(), path.name, seed());
    const LassoOutputs found = solve_lasso(path, test);
    const std::string wrong = disagreement(test, found);
    CAPTURE(wrong);
    REQUIRE(wrong.empty());
    path.cpu.threads = 1;
    const bool is_repeatable = solve_lasso(path, test, 1 + test.problem.rows / 5) == found;
    REQUIRE(is_repeatable);
  }
}

template <class List>
auto any_of(const List& choices, std::mt19937& random) {
  return choices[random() % choices.size()];
}

GroupLasso random_problem(std::mt19937& random) {
  constexpr std::array<Index, 12> kSides{1, 2, 3, 4, 8, 9, 16, 33, 64, 65, 136, 257};
  const auto block = [&] {
    return random() % 3 == 0 ? kWhole : random() % 3 == 0 ? 1 : any_of(kSides, random);
  };
  GroupLasso problem{
      any_of(kTypes, random), any_of(kSides, random), any_of(kSides, random), {block(), block()}};
  if (random() % 5 == 0) problem.groups = Grouping::labels(any_of(kSides, random));
  problem.lambda = any_of(std::array{0.0, 0.3, 1.0, 4.0}, random);
  problem.weigh_by_size = random() % 2 == 0;
  problem.l1 = random() % 2 == 0 ? 0 : 0.4;
  problem.prox = random() % 3 != 0;
  if (random() % 2 == 0)
    problem.pruned_groups = static_cast<Index>(random() % (group_count(problem) + 1));
  return problem;
}

void check_random_problems(int rounds) {
  std::mt19937 random(seed() + rounds);
  for (int round = 0; round < rounds; ++round) {
    require_right(LassoCase::random(random_problem(random), 1, random));
  }
}

TEST_CASE("a few random lasso problems agree with the reference", "[lasso]") {
  check_random_problems(40);
}

TEST_CASE("many random lasso problems agree with the reference", "[lasso][large]") {
  check_random_problems(400);
}

TEST_CASE("lasso groups may be one past every cell and tile", "[lasso][large]") {
  struct Shape {
    Index rows;
    Index columns;
    Grouping groups;
  };
  const std::vector<Shape> shapes{{70'000, 3, Grouping::rows()},
                                  {70'000, 3, Grouping::columns()},
                                  {1, 65'537, Grouping::rows()},
                                  {1, 65'540, Grouping::columns()},
                                  {65'540, 1, Grouping::rows()},
                                  {65'537, 1, Grouping::columns()},
                                  {5, 8200, Grouping::rows()},
                                  {33, 4104, Grouping::columns()},
                                  {67, 2051, {33, 3}},
                                  {9, 8200, {4, 4097}},
                                  {1030, 40, {513, 1}},
                                  {1030, 40, {513, kWhole}},
                                  {1030, 72, {kWhole, 9}},
                                  {300, 900, Grouping::labels(3)},
                                  {100, 500, Grouping::labels(20'000)}};
  std::mt19937 random(seed());
  for (const auto& [rows, columns, groups] : shapes) {
    for (const ScalarType type : kTypes) {
      GroupLasso problem{type, rows, columns, groups, 0.5, true, 0.1, true};
      problem.pruned_groups = group_count(problem) / 3;
      require_right(LassoCase::random(problem, 1, random));
    }
  }
}

TEST_CASE("long sums of equal squares keep their precision", "[lasso][large]") {
  const std::vector<double> tenths(600'000, 0.1);
  for (const Index columns : {1, 2, 600'000}) {
    const Grouping groups = columns == 2 ? Grouping::columns() : Grouping{kWhole, kWhole};
    require_right({{ScalarType::float64, std::ssize(tenths) / columns, columns, groups}, tenths});
  }
}

TEST_CASE("squares outside the type's range do not spoil a norm", "[lasso]") {
  const std::vector<std::pair<ScalarType, double>> units{
      {ScalarType::float32, 1e-23},    {ScalarType::float32, 1e19},
      {ScalarType::float16, 0x1p13},   {ScalarType::float16, 0x1p-24},
      {ScalarType::bfloat16, 0x1p120}, {ScalarType::float64, 1e-200},
      {ScalarType::float64, 1e300},    {ScalarType::float64, 0x1p-1074}};
  for (const auto& [type, unit] : units) {
    for (const Grouping& groups : {Grouping::rows(), Grouping::columns(), Grouping::labels(2)}) {
      const std::vector<double> values{3 * unit, 4 * unit, 4 * unit, 3 * unit};
      const LassoCase test({type, 2, 2, groups}, values, {0, 0, 1, 1});
      for (const Path& path : lasso_paths()) {
        CAPTURE(test.text(), path.name, unit);
        REQUIRE(std::abs(solve_lasso(path, test).norms[1] / unit - 5) < 5e-7);
      }
      require_right(test);
    }
  }
}

TEST_CASE("huge, tiny and plain parts of a float64 group add up", "[lasso][racecheck]") {
  std::mt19937 random(seed());
  for (const Grouping& groups : {Grouping::rows(), Grouping::columns(), Grouping{40, 3}}) {
    for (const auto& [first, second] : {std::pair(1e-170, 1e-140), {1e150, 1e200}, {1e-300, 1.0}}) {
      const Index columns = groups.block_rows == 1 ? 4200 : 100;
      std::vector<double> values(8400);
      for (std::size_t at = 0; at < values.size(); ++at) {
        values[at] = static_cast<double>(random() % 9) * (at < 4100 ? first : second);
      }
      require_right({{ScalarType::float64, 8400 / columns, columns, groups}, values});
    }
  }
}

TEST_CASE("the prox satisfies its optimality condition", "[lasso]") {
  std::mt19937 random(seed());
  for (int round = 0; round < 20; ++round) {
    GroupLasso problem = random_problem(random);
    problem.type = ScalarType::float64;
    problem.prox = true;
    problem.pruned_groups = 0;
    const LassoCase test = LassoCase::random(problem, 1, random);
    for (const Path& path : lasso_paths()) {
      CAPTURE(test.text(), path.name, seed());
      REQUIRE(optimality_gap(test, solve_lasso(path, test)) < 1e-12);
    }
  }
}

TEST_CASE("a zero group gives zeros, and equal norms are pruned in order", "[lasso][racecheck]") {
  // Rows 0, 2 and 3 have norm 5 by different sums, and row 3's spans two cells.
  constexpr Index kColumns = 4100;
  std::vector<double> values(5 * kColumns);
  values[0] = 3, values[1] = 4, values[2 * kColumns] = 5, values[4 * kColumns] = 6;
  std::fill_n(&values[4 * kColumns - 25], 25, 1.0);
  const LassoCase test({.rows = 5,
                        .columns = kColumns,
                        .groups = Grouping::rows(),
                        .prox = true,
                        .pruned_groups = 3},
                       values);
  require_right(test);
  for (const Path& path : lasso_paths()) {
    const LassoOutputs found = solve_lasso(path, test);
    REQUIRE(found.norms == std::vector<double>{5, 0, 5, 5, 6});
    REQUIRE(found.mask == std::vector<std::uint8_t>{0, 0, 0, 1, 1});
  }
}

TEST_CASE("a weight that is not finite is refused", "[lasso]") {
  for (const ScalarType type : kTypes) {
    for (const Grouping& groups : {Grouping::rows(), Grouping::columns(), Grouping::labels(1)}) {
      LassoCase test({type, 3, 64, groups, 0}, std::vector<double>(192, 1), std::vector(192, -1));
      std::fill_n(&test.weights[70 * bytes_of(type)], bytes_of(type), 0xFF);
      for (const Path& path : lasso_paths()) REQUIRE_THROWS_AS(solve_lasso(path, test), InputError);
    }
  }
}

TEST_CASE("an ill-formed lasso problem is refused", "[lasso]") {
  const std::array<float, 4> weights{};
  const std::vector<GroupLasso> problems{{.rows = 0, .columns = 2},
                                         {.type = ScalarType::int32, .rows = 2, .columns = 2},
                                         {.rows = 2, .columns = 2, .groups = {0, 1}},
                                         {.rows = 2, .columns = 2, .groups = Grouping::labels(2)},
                                         {.rows = 2, .columns = 2, .lambda = -1},
                                         {.rows = 2, .columns = 2, .pruned_groups = 3}};
  for (const GroupLasso& problem : problems) {
    REQUIRE_THROWS_AS(cpu::solve(problem, LassoInput{weights.data()}, {}), InputError);
  }
}

TEST_CASE("16-bit floats are kept as they are, and halfway values round to even", "[lasso]") {
  const auto first_fault = [](auto zero, int fraction_bits, int largest) {
    using T = decltype(zero);
    for (int bits = 0; bits < largest; ++bits) {
      const double value = decode_16_bits(bits, fraction_bits);
      const double halfway = (value + decode_16_bits(bits + 1, fraction_bits)) / 2;
      if (rounded_to<T>(-value).bits != bits + 0x8000 ||
          rounded_to<T>(halfway).bits != bits + bits % 2)
        return bits;
    }
    return -1;
  };
  REQUIRE(first_fault(Float16{}, 10, 0x7BFF) == -1);
  REQUIRE(first_fault(BFloat16{}, 7, 0x7F7F) == -1);
}

#if GPUDIST_HAS_CUDA
TEST_CASE("weights on the GPU are changed in place on the caller's stream", "[lasso][racecheck]") {
  if (gpu() == nullptr) return;
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  std::mt19937 random(seed());
  // A slice of a tensor need not start at a multiple of 16 bytes.
  for (const Index offset : {0, 4}) {
    for (const Grouping& groups : {Grouping::rows(), Grouping::columns(), Grouping::labels(9)}) {
      const auto test = LassoCase::random(
          {ScalarType::float32, 70, 64, groups, 2, false, 0.1, true, 4}, 1, random);
      LassoOutputs found(test.problem);
      std::vector<std::uint8_t> padded = test.weights;
      padded.insert(padded.begin(), offset, 0);
      const DeviceCopy weights(padded);
      const DeviceCopy labels(test.labels);
      const DeviceCopy norms(found.norms);
      const DeviceCopy penalty(std::vector<double>(1));
      const DeviceCopy mask(found.mask);
      const DeviceCopy broadcast(found.broadcast);
      const DeviceCopy gradient(found.gradient);
      REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
      cuda::enqueue(*gpu(), test.problem, {weights.data() + offset, labels.data()},
                    {norms.data(), penalty.data(), mask.data(), broadcast.data(), gradient.data(),
                     weights.data() + offset},
                    stream);
      REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
      found.norms = norms.download();
      found.penalty = penalty.download()[0];
      found.mask = mask.download();
      found.broadcast = broadcast.download();
      found.gradient = gradient.download();
      found.weights = weights.download();
      found.weights.erase(found.weights.begin(), found.weights.begin() + offset);
      const std::string wrong = disagreement(test, found);
      CAPTURE(wrong);
      REQUIRE(wrong.empty());
      REQUIRE_THROWS_AS(
          cuda::enqueue(*gpu(), test.problem, {padded.data(), labels.data()}, {}, stream),
          InputError);
    }
  }
  REQUIRE(cudaStreamDestroy(stream) == cudaSuccess);
}
#endif

}  // namespace
}  // namespace gpudist::test
