#pragma once

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// The CPUs that this process may use, after its affinity, its cgroups and OMP_THREAD_LIMIT.
int usable_cpus();

/// The bytes of memory that this process may use, after its cgroups' limits.
Index usable_memory();

}  // namespace gpudist
