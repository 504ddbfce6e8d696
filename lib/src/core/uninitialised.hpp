#pragma once

#include <sys/mman.h>

#include <memory>

#include "gpudist/core/types.hpp"

namespace gpudist {

/// Leaves numbers unset, and asks for huge pages: page faults cost more than reading a file does.
template <class T>
struct UninitialisingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  T* allocate(std::size_t count) {
    constexpr Index kHugePage = 2 * kMiB;
    T* values = std::allocator<T>().allocate(count);
    const Index skipped = -reinterpret_cast<std::intptr_t>(values) & (kHugePage - 1);
    const Index whole = (static_cast<Index>(count * sizeof(T)) - skipped) / kHugePage * kHugePage;
    if (whole > 0) madvise(reinterpret_cast<char*>(values) + skipped, whole, MADV_HUGEPAGE);
    return values;
  }
  void deallocate(T* values, std::size_t count) { std::allocator<T>().deallocate(values, count); }
  void construct(T* /*value*/) {}
  bool operator==(const UninitialisingAllocator&) const = default;
};

/// For memory that is about to be overwritten. A plain vector would first fill it, on one thread.
template <class T>
using Uninitialised = std::vector<T, UninitialisingAllocator<T>>;

}  // namespace gpudist
