
#include <omp.h>
#include <unistd.h>

#include <algorithm>

#include "core/cgroups.hpp"

namespace gpudist {

int usable_cpus() {
  static const int cpus = [] {
    // The calling thread's own mask would not do: OMP_PROC_BIND narrows it to one place.
    const Index allowed = std::min(omp_get_num_procs(), omp_get_thread_limit());
    return static_cast<int>(std::min(allowed, cgroup_cpus().value_or(allowed)));
  }();
  return cpus;
}

Index usable_memory() {
  // Reading the cgroups takes longer than a small job.
  static const Index bytes = [] {
    const Index installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
    return std::min(installed, cgroup_memory().value_or(installed));
  }();
  return bytes;
}

}  // namespace gpudist
