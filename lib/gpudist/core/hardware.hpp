#pragma once

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// The CPUs that this process may use, after its affinity mask and its cgroups' quotas.
int usable_cpus();

/// The bytes of memory that this process may use, after its cgroups' limits.
Index usable_memory();

}  // namespace gpudist
