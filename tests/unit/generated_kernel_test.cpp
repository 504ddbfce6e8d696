// Generating and compiling kernels, which needs no GPU.

#if GPUDIST_HAS_CUDA

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "kernels/neighbours/distances/generate.hpp"
#include "kernels/runtime/compiler.hpp"
#include "metrics/expression.hpp"
#include "support/catch.hpp"

namespace gpudist::test {
namespace {

namespace fs = std::filesystem;
using cuda::distances::Variant;

/// Sets an environment variable for its own lifetime.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

struct EmptyCache {
  std::string pattern = fs::temp_directory_path() / "gpudist-cache-XXXXXX";
  fs::path folder = mkdtemp(pattern.data());
  Setting setting{"XDG_CACHE_HOME", folder};

  ~EmptyCache() { fs::remove_all(folder); }
};

std::string source_of(const std::string& metric, Variant variant) {
  const std::vector<double> weights(6, 2);
  return generate(metrics::compile(metric, {ScalarType::float32, 6, weights}), variant).source;
}

bool is_machine_code(const std::string& code) { return code.starts_with("\177ELF"); }

constexpr const char* kSmallKernel = "extern \"C\" __global__ void kernel(int* out) { *out = 1; }";

}  // namespace

TEST_CASE("generated kernels compile with every operator and sink", "[distances]") {
  const EmptyCache cache;
  const std::string operators =
      "sum(w*(x < y ? -abs(x)^y : min(x, y)^3 + max(sqrt(x), exp(y)) / log(x)) - (x <= y) + "
      "(x == y) * (x != 1/0)) * haversine[1:3]";
  REQUIRE(is_machine_code(cuda::compile(source_of(operators, Variant::store_double), 75)));
  REQUIRE(is_machine_code(cuda::compile(source_of("chebyshev", Variant::store_single), 90)));
  REQUIRE(is_machine_code(cuda::compile(source_of("hamming", Variant::nearest), 80)));
  REQUIRE(is_machine_code(cuda::compile(source_of("minkowski(200)", Variant::nearest), 90)));
}

TEST_CASE("a generated kernel depends on the metric and not on its spelling", "[distances]") {
  const std::string source = source_of("sum(w*abs(x-y))+1", Variant::nearest);
  REQUIRE(source == source_of(" ( l1 ) + 1.000", Variant::nearest));
  REQUIRE(source != source_of("l1 + 1.0000000000000002", Variant::nearest));
}

TEST_CASE("a GPU newer than NVRTC gets PTX", "[distances]") {
  const EmptyCache cache;
  REQUIRE(cuda::compile(kSmallKernel, 990).find(".entry kernel") != std::string::npos);
}

TEST_CASE("compiled code is kept, and compiled again if it is damaged", "[distances]") {
  const EmptyCache cache;
  const std::string code = cuda::compile(kSmallKernel, 90);
  const fs::path kept = fs::directory_iterator(cache.folder / "gpudist")->path();
  {
    const Setting missing("GPUDIST_NVRTC", cache.folder / "absent.so");
    REQUIRE(cuda::compile(kSmallKernel, 90) == code);
    REQUIRE_THROWS_AS(cuda::compile(kSmallKernel, 80), cuda::CompileError);
    fs::resize_file(kept, fs::file_size(kept) - 1);
    REQUIRE_THROWS_AS(cuda::compile(kSmallKernel, 90), cuda::CompileError);
  }
  REQUIRE(cuda::compile(kSmallKernel, 90) == code);
}

TEST_CASE("compiling needs no folder to keep the code in", "[distances]") {
  const EmptyCache cache;
  std::ofstream(cache.folder / "gpudist") << "a file is in the way";
  REQUIRE(is_machine_code(cuda::compile(kSmallKernel, 90)));
}

}  // namespace gpudist::test

#endif
