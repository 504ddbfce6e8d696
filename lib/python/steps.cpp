// The steps of a training loop, for gpudist.torch. Arrays come as addresses, because even DLPack
// would take as long as a small layer's kernels. On a GPU nothing waits.

#include <nanobind/nanobind.h>

#include <map>

#include "gpudist/core/error.hpp"
#include "gpudist/cpu/lasso.hpp"
#include "gpudist/cpu/overlap.hpp"
#include "gpudist/cuda/lasso.hpp"
#include "gpudist/cuda/overlap.hpp"

namespace gpudist::python {
namespace {

namespace nb = nanobind;

template <class T = void>
T* pointer(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// A GPU and one of its streams, or a negative `gpu` and the CPU's threads.
struct Place {
  int gpu;
  std::uintptr_t stream_or_threads;

  /// Streams may run at once, so each has its own scratch memory. The GIL guards them.
  template <class... Arguments>
  void enqueue(const Arguments&... arguments) const {
    if constexpr (cuda::kBuilt) {
      static auto& contexts = *new std::map<std::pair<int, std::uintptr_t>, cuda::Context>;
      cuda::enqueue(contexts.try_emplace({gpu, stream_or_threads}, gpu).first->second, arguments...,
                    pointer(stream_or_threads));
    } else {
      throw SystemError("this gpudist was built without the CUDA Toolkit");
    }
  }

  cpu::Options options() const { return {static_cast<int>(stream_or_threads)}; }
};

void group_lasso(int gpu, std::uintptr_t queue, int type, Index rows, Index columns,
                 Index block_rows, Index block_columns, double lambda, bool weigh_by_size,
                 double l1, std::uintptr_t weights, std::uintptr_t penalty,
                 std::uintptr_t gradient) {
  using enum ScalarType;
  const bool is_step = penalty == 0;
  const GroupLasso problem{std::array{float16, float32, float64, bfloat16}.at(type),
                           rows,
                           columns,
                           {block_rows, block_columns},
                           lambda,
                           weigh_by_size,
                           l1,
                           is_step};
  const LassoInput input{pointer(weights)};
  const LassoResult result{.penalty = pointer<double>(penalty),
                           .gradient = pointer(gradient),
                           .weights = is_step ? pointer(weights) : nullptr};
  const Place place{gpu, queue};
  if (gpu >= 0) return place.enqueue(problem, input, result);
  const nb::gil_scoped_release unlocked;
  // With tiles, NaN passes through as it does on a GPU.
  cpu::solve(problem, LassoTiles{rows, [&](Index, Index) { return input; }}, result,
             place.options());
}

void point_overlaps(int gpu, std::uintptr_t queue, int formula, int dimensions, bool is_full,
                    const nb::tuple& a, const nb::tuple& b, std::uintptr_t rows) {
  const auto set_of = [&](const nb::tuple& side) {
    return PointSets{dimensions, nb::cast<Index>(side[0]),
                     pointer<double>(nb::cast<std::uintptr_t>(side[1])),
                     pointer<double>(nb::cast<std::uintptr_t>(side[2])),
                     is_full ? Spread::full : Spread::isotropic};
  };
  const PointOverlaps job{set_of(a), set_of(b), static_cast<Formula>(formula)};
  const Place place{gpu, queue};
  if (gpu >= 0) return place.enqueue(job, pointer<double>(rows));
  const nb::gil_scoped_release unlocked;
  cpu::solve(job, pointer<double>(rows), place.options());
}

}  // namespace

void add_steps(nb::module_& module) {
  module.def("group_lasso", group_lasso).def("point_overlaps", point_overlaps);
}

}  // namespace gpudist::python
