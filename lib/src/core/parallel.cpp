#include "core/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

namespace gpudist {
namespace {

thread_local const std::function<void()>* own_beat = nullptr;

}  // namespace

Heartbeat::Heartbeat(const std::function<void()>& beat) : outer_(std::exchange(own_beat, &beat)) {}
Heartbeat::~Heartbeat() { own_beat = outer_; }

void heartbeat() {
  if (own_beat != nullptr && *own_beat) (*own_beat)();
}

void parallel_for(Index tasks, int threads, const std::function<void(Index task)>& body) {
  std::atomic<Index> next = 0;
  std::atomic<Index> end = tasks;
  std::exception_ptr failure;
  std::mutex failing;
  [[maybe_unused]] const int team = static_cast<int>(std::clamp<Index>(tasks, 1, threads));
#pragma omp parallel num_threads(team)
  for (Index task = next++; task < end; task = next++) {
    try {
      heartbeat();
      body(task);
    } catch (...) {
      const std::scoped_lock lock(failing);
      if (task < end) failure = std::current_exception();
      end = std::min<Index>(end, task);
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void for_each_piece(Range items, Index length, int threads,
                    const std::function<void(Range)>& body) {
  parallel_for(divide_up(items.count, length), threads, [&](Index piece) {
    body({items.first + piece * length, std::min(length, items.count - piece * length)});
  });
}

int worker_number() { return omp_get_thread_num(); }

}  // namespace gpudist
