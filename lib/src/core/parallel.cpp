#include "core/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

namespace gpudist {

void parallel_for(Index tasks, int threads, const std::function<void(Index task)>& body) {
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  [[maybe_unused]] const int team = static_cast<int>(std::clamp<Index>(tasks, 1, threads));
#pragma omp parallel num_threads(team)
  try {
    for (Index task = next++; task < tasks && !failed; task = next++) body(task);
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gpudist
