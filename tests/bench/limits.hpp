#pragma once

namespace gpudist::bench {

/// Prints as JSON what this machine's CPU and GPU can do at best.
void report_limits();

}  // namespace gpudist::bench
