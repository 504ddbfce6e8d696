// The public calls: each way to give rows and to take a result is as good as any other.

#include <hdf5.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "gpudist/gpudist.hpp"
#include "support/catch.hpp"
#include "support/device_copy.hpp"
#include "support/paths.hpp"

namespace gpudist::test {
namespace {

constexpr Index kWidth = 7;

std::vector<float> random_floats(Index count, unsigned offset) {
  std::mt19937 random(seed() + offset);
  std::vector<float> values(count);
  std::ranges::generate(values,
                        [&] { return std::uniform_real_distribution<float>(1, 9)(random); });
  return values;
}

Array as_rows(const std::vector<float>& values, Index columns = kWidth, const char* name = "") {
  return Array::of(name, values, {std::ssize(values) / columns, columns});
}

std::vector<Index> naive_nearest(const std::vector<float>& query, const std::vector<float>& train,
                                 Index k) {
  std::vector<Index> nearest;
  for (std::size_t i = 0; i < query.size(); i += kWidth) {
    std::vector<std::pair<long double, Index>> all(train.size() / kWidth);
    for (Index j = 0; j < std::ssize(train); ++j) {
      const long double gap = static_cast<long double>(train[j]) - query[i + j % kWidth];
      all[j / kWidth] = {all[j / kWidth].first + gap * gap, j / kWidth};
    }
    std::ranges::sort(all);
    for (Index rank = 0; rank < k; ++rank) nearest.push_back(all[rank].second);
  }
  return nearest;
}

[[maybe_unused]] bool have_same_bits(const Result& a, const Result& b) {
  return !a.datasets.empty() &&
         std::ranges::equal(a.datasets, b.datasets, [](const Array& x, const Array& y) {
           return x.name == y.name && x.type == y.type && x.shape == y.shape &&
                  std::memcmp(x.data, y.data, x.rows() * x.row_bytes()) == 0;
         });
}

struct Folder {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / concat("gpudist-test-", getpid());

  Folder() { create_directory(path); }
  ~Folder() { remove_all(path); }
  std::string operator/(const char* name) const { return path / name; }
};

/// Every job on arrays that `place` has put somewhere.
void for_each_job(const std::function<Array(Array)>& place, const auto& use) {
  const std::vector<float> values = random_floats(420, 1);
  const std::vector<float> others = random_floats(630, 2);
  const std::vector<float> sigmas(210, 0.5);
  const std::vector<Index> offsets{0, 70, 140, 210};
  const Array a = place(as_rows(values, kWidth, "a"));
  const Array b = place(as_rows(others, kWidth, "b"));
  const std::vector sets{place(as_rows(values, 2, "points")), place(Array::of("sigma", sigmas)),
                         Array::of("offsets", offsets)};
  use(Match2nn{.query = a, .train = b, .tests = {.mutual = true}});
  use(Featmatch{.in = std::vector{a, b}});
  use(Knn{.query = a, .train = b, .k = 3, .metric = "cosine"});
  use(Knn{.in = a, .exclude_self = true});
  use(Pairwise{.query = a, .train = b});
  use(Pairwise{.in = a, .condensed = true});
  use(Expdist{.in = sets});
  use(Register{.in = sets, .effort = 0.1});
  use(Fuse{.in = sets, .effort = 0.1});
  use(Lasso{.in = a, .broadcast = true, .prox = true});
}

}  // namespace

TEST_CASE("A result is the same in memory and through a sink, under any memory limit") {
  const std::vector<float> query = random_floats(300 * kWidth, 1);
  const std::vector<float> train = random_floats(500 * kWidth, 2);
  const std::vector<Index> expected = naive_nearest(query, train, 4);
  const Knn job{
      .query = as_rows(query), .train = MatrixView<const float>{train.data(), 500, kWidth}, .k = 4};
  for (const Path& path : paths_without_gpu_kernels()) {
    for (const Index memory_limit : {16 * kKiB, kGiB}) {
      CAPTURE(path.name, memory_limit);
      Context context = path.context(memory_limit);
      std::optional<double> share;
      context.progress = [&](std::optional<double> done) { share = done ? done : share; };
      REQUIRE(std::ranges::equal(solve(context, job).index.values<Index>(), expected));
      REQUIRE(share == 1);

      std::vector<Index> streamed;
      const auto keep = [&](const Block& block) {
        REQUIRE(block.first * 4 == std::ssize(streamed));
        std::ranges::copy(block["index"].values<Index>(), std::back_inserter(streamed));
      };
      REQUIRE(solve(context, job, {.sink = keep}).datasets.empty());
      REQUIRE(streamed == expected);
    }
  }
}

TEST_CASE("Writing a result gives the file that its job writes") {
  const Folder folder;
  Context context{Context::Device::cpu};
  for_each_job(std::identity(), [&](const auto& job) {
    const Result result = solve(context, job);
    CAPTURE(result.summary);
    write(folder / "stored.h5", result);
    solve(context, job, {.out = folder / "streamed.h5"});
    const Comparison comparison = compare(open(folder / "streamed.h5"), open(folder / "stored.h5"));
    REQUIRE(comparison.expected_items > 0);
    CAPTURE(comparison.differences);
    REQUIRE(comparison.differences.empty());
  });
}

TEST_CASE("A job can be stopped from its progress, and leaves no file") {
  const Folder folder;
  const std::vector<float> rows = random_floats(300 * kWidth, 1);
  struct Stop {};
  for (const Path& path : paths_without_gpu_kernels()) {
    Context context = path.context(64 * kKiB);
    context.progress = [](std::optional<double> share) {
      if (share) throw Stop();
    };
    REQUIRE_THROWS_AS(solve(context, Pairwise{.in = as_rows(rows)}, {.out = folder / "out.h5"}),
                      Stop);
    REQUIRE(is_empty(folder.path));
    context.progress = {};
    REQUIRE(solve(context, Pairwise{.in = as_rows(rows)}).distance.shape == Shape{300, 300});
  }
}

TEST_CASE("Errors name the job's fields") {
  const std::vector<float> rows = random_floats(10 * kWidth, 1);
  Context context;
  const auto message_of = [&](const Knn& job) -> std::string {
    try {
      return solve(context, job).summary;
    } catch (const InputError& error) {
      return error.what();
    }
  };
  CHECK(message_of({.in = as_rows(rows), .k = 0}).starts_with("`k` must be"));
  CHECK(message_of({.query = as_rows(rows), .train = as_rows(rows), .exclude_self = true})
            .starts_with("`exclude_self` needs one matrix"));
  CHECK(message_of({}).find("`in") != std::string::npos);
}

TEST_CASE("The host program keeps its HDF5 error handler, and hears nothing from it") {
  const Folder folder;
  int calls = 0;
  const H5E_auto2_t count = [](hid_t, void* counter) { return ++*static_cast<int*>(counter); };
  H5Eset_auto2(H5E_DEFAULT, count, &calls);
  const std::vector<float> rows = random_floats(10 * kWidth, 1);
  Context context{Context::Device::cpu};
  solve(context, Pairwise{.in = as_rows(rows)}, {.out = folder / "a.h5:/x"});
  solve(context, Knn{.in = open(folder / "a.h5:/x/distance")}, {.out = folder / "a.h5:/y"});
  CHECK_THROWS_AS(solve(context, Knn{.in = open(folder / "a.h5:/missing")}), InputError);
  CHECK(!info(open(folder / "a.h5")).lines.empty());
  CHECK(calls == 0);
  H5Fopen((folder / "missing.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  CHECK(calls == 1);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

#if GPUDIST_HAS_CUDA
TEST_CASE("Every job takes arrays on the device, on either back end") {
  if (gpu() == nullptr) return;
  std::vector<DeviceCopy<float>> copies;
  const auto upload = [&](Array array) {
    const std::span values = array.values<float>();
    array.data = copies.emplace_back(std::vector(values.begin(), values.end())).data();
    array.is_on_device = true;
    return array;
  };
  for (const auto device : {Context::Device::cuda, Context::Device::cpu}) {
    Context context{device};
    std::vector<Result> expected;
    for_each_job(std::identity(),
                 [&](const auto& job) { expected.push_back(solve(context, job)); });
    auto next = expected.begin();
    for_each_job(upload, [&](const auto& job) {
      CAPTURE(next->summary);
      CHECK(have_same_bits(solve(context, job), *next++));
    });
  }
}

TEST_CASE("A thread's current CUDA context stays as it was") {
  if (gpu() == nullptr) return;
  int (*get_current)(void**) = nullptr;
  REQUIRE(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent",
                                           reinterpret_cast<void**>(&get_current), 12'000,
                                           cudaEnableDefault) == cudaSuccess);
  const std::vector<float> rows = random_floats(100 * kWidth, 1);
  void* current = &current;
  std::thread([&] {
    {
      Context context{Context::Device::cuda};
      solve(context, Knn{.in = as_rows(rows)});
    }
    get_current(&current);
  }).join();
  CHECK(current == nullptr);
}
#endif

}  // namespace gpudist::test
