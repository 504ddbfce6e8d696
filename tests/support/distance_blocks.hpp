#pragma once

// The blocks of pairwise and knn, from host arrays on any path.

#include <algorithm>

#include "kernels/neighbours/distances.hpp"
#include "neighbours/cpu/distances.hpp"
#include "runtime/driver.hpp"
#include "support/paths.hpp"

namespace gpudist::test {

/// `result` is all of the memory that `aim` points the problem at.
template <class Problem, class Aim>
Timings solve_resident(const Path& path, Problem problem, std::span<std::byte> result, Aim aim) {
  Context context = path.context();
  Timings timings;
  BackEnd back_end(context, timings);
  back_end.choose({}, 1);
  back_end.limit_scratch(path.gpu != nullptr ? path.cuda.scratch_bytes : path.cpu.scratch_bytes);
  BlockReader query(back_end, rows_in_memory(problem.query), problem.query.rows);
  BlockReader train(back_end, rows_in_memory(problem.train), problem.train.rows);
  problem.query = query.load({0, problem.query.rows});
  problem.train = train.load({0, problem.train.rows});
  change_on(back_end, result, [&](void* resident) {
    aim(problem, resident);
    back_end.compute(problem);
  });
  return timings;
}

inline Timings solve_on(const Path& path, const PairwiseBlock& problem) {
  const auto& [data, type, stride] = problem.out;
  const std::span result(static_cast<std::byte*>(data),
                         problem.query.rows * stride * bytes_of(type));
  return solve_resident(path, problem, result,
                        [](PairwiseBlock& block, void* resident) { block.out.data = resident; });
}

inline Timings solve_on(const Path& path, const KnnBlock& problem) {
  const std::span lists(problem.nearest.data, problem.nearest.size());
  return solve_resident(path, problem, std::as_writable_bytes(lists),
                        [](KnnBlock& block, void* resident) {
                          block.nearest.data = static_cast<Neighbour*>(resident);
                        });
}

}  // namespace gpudist::test
