// What a process may use of its machine, and which device a job suits.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/cgroups.hpp"
#include "gpudist/core/text.hpp"
#include "metrics/expression.hpp"
#include "neighbours/cpu/distances.hpp"
#include "runtime/estimate.hpp"
#include "support/catch.hpp"

namespace gpudist::test {
namespace {

namespace fs = std::filesystem;

/// Stands for a process's folder in /proc, with the cgroups mounted below it.
struct Process {
  std::string pattern = fs::temp_directory_path() / "gpudist-proc-XXXXXX";
  fs::path folder = mkdtemp(pattern.data());

  ~Process() { fs::remove_all(folder); }

  void add_line(const fs::path& file, const std::string& line) const {
    fs::create_directories((folder / file).parent_path());
    std::ofstream(folder / file, std::ios::app) << line << '\n';
  }

  void mount(const std::string& root, const std::string& place, const std::string& kind) const {
    add_line("mountinfo", concat("35 24 0:30 ", root, " ", folder.string(), "/", place,
                                 " rw shared:9 - ", kind));
  }
};

}  // namespace

TEST_CASE("cgroup v2 limits hold along a path with colons, and the tightest wins") {
  const Process process;
  const std::string pod = "pods.slice/pod7.slice:cri-containerd:4f2a";
  process.add_line("cgroup", "0::/" + pod);
  process.mount("/", "v\\0402", "cgroup2 cgroup2 rw");
  process.add_line("v 2/" + pod + "/cpu.max", "max 100000");
  process.add_line("v 2/" + pod + "/memory.max", "max");
  REQUIRE_FALSE(cgroup_cpus(process.folder));
  REQUIRE_FALSE(cgroup_memory(process.folder));

  fs::remove_all(process.folder / "v 2");
  process.add_line("v 2/" + pod + "/cpu.max", "250000 100000");
  process.add_line("v 2/pods.slice/cpu.max", "800000 100000");
  process.add_line("v 2/" + pod + "/memory.max", "9000");
  process.add_line("v 2/pods.slice/memory.max", "5000");
  REQUIRE(cgroup_cpus(process.folder) == 3);
  REQUIRE(cgroup_memory(process.folder) == 5000);
}

TEST_CASE("cgroup v1 limits hold where a container has only its own subtree mounted") {
  const Process process;
  process.add_line("cgroup", "5:cpuset:/other");
  process.add_line("cgroup", "4:cpu,cpuacct:/pod:7/job");
  process.add_line("cgroup", "3:memory:/pod:7");
  process.mount("/pod:7", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
  process.mount("/pod:7", "memory", "cgroup cgroup rw,memory");
  process.mount("/elsewhere", "foreign", "cgroup cgroup rw,memory");
  process.add_line("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  process.add_line("cpu,cpuacct/cpu.cfs_period_us", "100000");
  process.add_line("cpu,cpuacct/job/cpu.cfs_quota_us", "200000");
  process.add_line("cpu,cpuacct/job/cpu.cfs_period_us", "100000");
  process.add_line("memory/memory.limit_in_bytes", "7000");
  process.add_line("foreign/memory.limit_in_bytes", "10");
  REQUIRE(cgroup_cpus(process.folder) == 2);
  REQUIRE(cgroup_memory(process.folder) == 7000);
}

TEST_CASE("Only work in float64 counts against a card that is slow at it") {
  constexpr double kFastCard = 16.7e12;
  constexpr double kSlowCard = 0.1e12;
  constexpr double kPairs = 1e10;
  const metrics::Plan plan = metrics::compile("euclidean", {ScalarType::float32, 128});
  const auto estimate = [&](bool is_knn, bool is_single) {
    const double each = cpu::estimated_float64_operations(plan, is_knn, is_single);
    return Estimate{.cpu = 10, .gpu = 6, .float64_operations = kPairs * each};
  };
  REQUIRE(estimate(false, false).favours_card(kFastCard));
  REQUIRE_FALSE(estimate(false, false).favours_card(kSlowCard));
  REQUIRE(estimate(false, true).favours_card(kSlowCard));
  REQUIRE(estimate(true, false).favours_card(kSlowCard));
}

}  // namespace gpudist::test
