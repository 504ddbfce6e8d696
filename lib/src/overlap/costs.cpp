#include "overlap/costs.hpp"

#include "core/pair_list.hpp"
#include "gpudist/core/error.hpp"
#include "overlap/pipeline.hpp"

namespace gpudist::overlap {
namespace {

void validate_poses(std::span<const Pose> poses, int dimensions) {
  for (std::size_t index = 0; index < poses.size(); ++index) {
    const auto& [rotation, shift] = poses[index];
    bool is_rigid = dimensions == 3 || (rotation[2] == Pose{}.rotation[2] && shift[2] == 0);
    for (int i = 0; i < 3; ++i) {
      if (!(std::abs(shift[i]) <= kLargestCoordinate)) {
        throw InputError("pose ", index, " has a shift that is NaN or beyond ", kLargestCoordinate);
      }
      for (int j = 0; j <= i; ++j) {
        double product = 0;
        for (int k = 0; k < 3; ++k) product += rotation[i][k] * rotation[j][k];
        is_rigid = is_rigid && std::abs(product - (i == j ? 1 : 0)) <= 1e-6;
      }
    }
    if (!is_rigid) throw InputError("pose ", index, " is not a rigid motion in ", dimensions, "D");
  }
}

void validate_room(const char* what, Index room, Index needed) {
  if (room != needed) throw InputError("there is room for ", room, " ", what, ", not ", needed);
}

}  // namespace

PointReader reader_of(PointSets sets, const OverlapSettings& settings) {
  validate_shape(sets);
  if (settings.formula != Formula::gauss) {
    if (sets.count > 0 && sets.variances == nullptr) {
      throw InputError("the points have no variances, which only the gauss formula does without");
    }
    return {sets};
  }
  const double variance = settings.width * settings.width / 2;
  if (!(settings.width > 0 && variance >= kSmallestVariance && variance <= kLargestVariance)) {
    throw InputError("the gauss formula needs a width from 1e-23 to 1e24, not ", settings.width);
  }
  sets.variances = nullptr;
  return {sets, variance};
}

Catalogue catalogue_of(const PosedOverlap& job, Index costs, Index derivatives) {
  std::vector<PointReader> inputs{reader_of(job.a, job.settings), reader_of(job.b, job.settings)};
  if (job.a.sets() != 1 || job.b.sets() != 1) throw InputError("a and b must be one set each");
  if (job.a.dimensions != job.b.dimensions) {
    throw InputError("a is in ", job.a.dimensions, "D, but b is in ", job.b.dimensions, "D");
  }
  validate_poses(job.poses, job.a.dimensions);
  validate_room("costs", costs, std::max<Index>(std::ssize(job.poses), 1));
  if (derivatives != 0) {
    validate_room("derivatives", derivatives, costs * gradient_columns(job.a.dimensions));
  }
  return Catalogue(std::move(inputs));
}

Catalogue catalogue_of(const OverlapMatrix& job, Index costs) {
  const PointReader input = reader_of(job.sets, job.settings);
  if (!job.poses.empty() && std::ssize(job.poses) != job.sets.sets()) {
    throw InputError("there are ", counted(std::ssize(job.poses), "pose"), " for ",
                     counted(job.sets.sets(), "set"), "; give one for each");
  }
  validate_poses(job.poses, job.sets.dimensions);
  const Index sets = job.sets.sets();
  validate_room("costs", costs, job.pairs != nullptr ? job.pairs->size() : sets * sets);
  for (Index i = 0; job.pairs != nullptr && i < costs; ++i) {
    if (const auto [a, b] = (*job.pairs)[i]; std::min(a, b) < 0 || std::max(a, b) >= sets) {
      throw InputError("pair ", i, " is (", a, ", ", b, "), but there are ", counted(sets, "set"));
    }
  }
  return Catalogue({input});
}

void run(const PosedOverlap& job, const Catalogue& catalogue, const Engine& engine,
         std::span<double> cost, std::span<double> gradient) {
  const std::size_t columns = gradient.size() / cost.size();
  std::size_t done = 0;
  const auto store = [&](const Request& /*request*/, const Sums& sums) {
    std::copy_n(&sums[1], columns, gradient.data() + done * columns);
    cost[done++] = sums[0];
  };
  Pipeline pipeline(job.settings, catalogue, engine, !gradient.empty(), store);
  if (job.poses.empty()) pipeline.add({0, 1});
  for (const Pose& pose : job.poses) pipeline.add({0, 1, pose});
  pipeline.flush();
}

void run(const OverlapMatrix& job, const Catalogue& catalogue, const Engine& engine,
         std::span<double> cost) {
  const Index sets = job.sets.sets();
  std::size_t done = 0;
  const auto store = [&](const Request& request, const Sums& sums) {
    if (job.pairs != nullptr) {
      cost[done++] = sums[0];
    } else {
      cost[request.a * sets + request.b] = cost[request.b * sets + request.a] = sums[0];
    }
  };
  Pipeline pipeline(job.settings, catalogue, engine, false, store);
  const PairList pairs =
      job.pairs != nullptr ? *job.pairs : PairList::triangle(static_cast<std::int32_t>(sets));
  for (Index i = 0; i < pairs.size(); ++i) {
    const auto [a, b] = pairs[i];
    pipeline.add({a, b, job.poses.empty() ? Pose{} : job.poses[b].relative_to(job.poses[a])});
  }
  pipeline.flush();
}

}  // namespace gpudist::overlap
