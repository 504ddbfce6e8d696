#include "core/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "gpudist/core/text.hpp"

namespace gpudist {
namespace {

namespace fs = std::filesystem;

bool lists(std::string_view names, const std::string& name) {
  return std::ranges::count(split(names, ','), name) > 0;
}

/// mountinfo writes a space or a backslash in a path as \ooo.
fs::path unescaped(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; ++at) {
    text.replace(at, 4, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
  }
  return text;
}

/// The process's cgroup under a v1 controller, or for "" in v2. Lines are ID:CONTROLLERS:PATH, and
/// the path may have colons of its own.
fs::path cgroup_of(const fs::path& process, const std::string& controller) {
  std::ifstream memberships(process / "cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return path;
  }
  return {};
}

/// The folders of the process's cgroup and of those ancestors that are mounted.
std::vector<fs::path> cgroup_folders(const fs::path& process, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(process / "mountinfo");
  // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAGS...] - TYPE SOURCE OPTIONS
  for (std::string line; std::getline(mounts, line);) {
    const bool is_v2 = line.find(" - cgroup2 ") != std::string::npos;
    if (!is_v2 && line.find(" - cgroup ") == std::string::npos) continue;
    const std::vector<std::string> fields = split(line, ' ');
    if (!is_v2 && !lists(fields.back(), controller)) continue;
    // A container may have only a subtree mounted.
    const fs::path below =
        cgroup_of(process, is_v2 ? "" : controller).lexically_relative(unescaped(fields.at(3)));
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(unescaped(fields.at(4)));
    for (const fs::path& part : below) folders.push_back(folders.back() / part);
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

void tighten(std::optional<Index>& limit, Index amount, Index unit = 1) {
  if (amount <= 0 || unit <= 0) return;
  const Index units = divide_up(amount, unit);
  limit = std::min(limit.value_or(units), units);
}

}  // namespace

std::optional<Index> cgroup_cpus(const fs::path& process) {
  std::optional<Index> cpus;
  for (const fs::path& folder : cgroup_folders(process, "cpu")) {
    tighten(cpus, number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    tighten(cpus, number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return cpus;
}

std::optional<Index> cgroup_memory(const fs::path& process) {
  std::optional<Index> bytes;
  for (const fs::path& folder : cgroup_folders(process, "memory")) {
    tighten(bytes, number_in(folder / "memory.max"));
    tighten(bytes, number_in(folder / "memory.limit_in_bytes"));
  }
  return bytes;
}

}  // namespace gpudist
