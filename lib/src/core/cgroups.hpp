#pragma once

#include <filesystem>
#include <optional>

#include "gpudist/core/types.hpp"

namespace gpudist {

// The tightest limit of a process's cgroups and their ancestors, in cgroup v1 and v2; empty if none
// is set. `process` is its folder in /proc.

/// The quota of CPU time, rounded up to whole CPUs.
std::optional<Index> cgroup_cpus(const std::filesystem::path& process = "/proc/self");
std::optional<Index> cgroup_memory(const std::filesystem::path& process = "/proc/self");

}  // namespace gpudist
