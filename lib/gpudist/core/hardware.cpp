#include "gpudist/core/hardware.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "gpudist/core/text.hpp"

namespace gpudist {
namespace {

namespace fs = std::filesystem;

/// The folders of this process's cgroup and its ancestors, in cgroup v2 and under a v1 controller.
std::vector<fs::path> cgroup_folders(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = split(fields[1], ',');
    if (!controllers.empty() && std::ranges::count(controllers, controller) == 0) continue;
    fs::path folder = fs::path("/sys/fs/cgroup") / (controllers.empty() ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part : fs::path(fields[2]).relative_path()) {
      folders.push_back(folder /= part);
    }
  }
  return folders;
}

/// One of a file's numbers; 0 where the file is missing or says "max".
Index number_in(const fs::path& file, int position = 0) {
  std::ifstream text(file);
  Index number = 0;
  for (int i = 0; i <= position; ++i) {
    if (!(text >> number)) return 0;
  }
  return number;
}

int count_cpus() {
  cpu_set_t mask;
  Index cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                             : std::thread::hardware_concurrency();
  const auto apply_quota = [&](Index quota, Index period) {
    if (quota > 0 && period > 0) cpus = std::min(cpus, divide_up(quota, period));
  };
  for (const fs::path& folder : cgroup_folders("cpu")) {
    apply_quota(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    apply_quota(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return static_cast<int>(std::max<Index>(cpus, 1));
}

}  // namespace

int usable_cpus() {
  static const int cpus = count_cpus();
  return cpus;
}

Index usable_memory() {
  Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  for (const fs::path& folder : cgroup_folders("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (const Index limit = number_in(folder / file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace gpudist
