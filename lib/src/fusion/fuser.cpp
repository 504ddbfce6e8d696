// Sorts the sets into classes, fuses each, finds its symmetry, and measures it by two halves.

#include "fusion/fuser.hpp"

#include <algorithm>

#include "fusion/classes.hpp"
#include "fusion/resolution.hpp"
#include "fusion/symmetry.hpp"
#include "gpudist/core/error.hpp"

namespace gpudist {
namespace fusion {
namespace {

struct Class {
  Model model;
  Structure structure;
};

Class fused_class(Particles& particles, const Group& sets, const std::string& whose) {
  Model model(particles, sets);
  model.settle();
  const auto [order, frame] = symmetry_of(particles, model, particles.job.symmetry, whose);
  const auto finished = [&](Model final) {
    final.finish();
    Structure structure = structure_of(particles, final);
    return Class{std::move(final), std::move(structure)};
  };
  if (order == 1) return finished(model);
  Model symmetric = model;
  symmetric.impose(frame, order);
  symmetric.settle();
  Class found = finished(symmetric);
  // A symmetry that the halves do not bear out was only seen in noise.
  return found.structure.is_shared || particles.job.symmetry ? found : finished(model);
}

/// The largest first.
std::vector<Class> fused_classes(Particles& particles) {
  Group sets;
  for (int set = 0; set < std::ssize(particles.sketches); ++set) {
    if (!particles.sketches[set].empty()) sets.push_back(set);
  }
  std::vector<Prototype> found = find_classes(particles, particles.job.classes);
  while (true) {
    const std::vector<Group> groups = sort_into(particles, found, sets);
    std::vector<Class> classes;
    std::vector<Prototype> kept;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].empty()) continue;
      const std::string whose = groups.size() == 1
                                    ? "the particles"
                                    : concat("the ", groups[i].size(), " particles of one class");
      const Class& last = classes.emplace_back(fused_class(particles, groups[i], whose));
      if (groups.size() > 1 && last.structure.is_shared) kept.push_back(found[i]);
    }
    // Junk is no class, unless classes were asked for. It becomes the outliers of the others.
    if (particles.job.classes || classes.size() == 1 || kept.size() == classes.size()) {
      std::ranges::stable_sort(classes, std::greater(),
                               [](const Class& each) { return each.model.members().size(); });
      return classes;
    }
    found = std::move(kept);
  }
}

void validate(const Fusion& job) {
  const auto require = [](std::optional<int> value, const char* what, int most) {
    if (value.value_or(1) < 1 || value > most)
      throw InputError(what, " must be from 1 to ", most, ", not ", *value);
  };
  require(job.symmetry, "`symmetry`", kMostSymmetry);
  require(job.classes, "`classes`",
          static_cast<int>(std::min<Index>(job.sets.sets(), kMostClasses)));
  validate_effort(job.effort);
  for (const Alignment& given : job.pairs) validate_pair(given.pair, job.sets.sets());
}

}  // namespace

Fused run(const Fusion& job, const registration::Searcher& searcher, const Progress& progress) {
  validate(job);
  Particles particles(job, searcher, progress);
  const std::size_t sets = particles.sketches.size();
  Fused fused{std::vector<Motion>(sets), std::vector<double>(sets), std::vector<std::uint8_t>(sets),
              std::vector<Index>(sets), std::vector<double>(sets)};
  fused.sigma = particles.sigma();
  for (Class& each : fused_classes(particles)) {
    for (const auto& [set, pose, fit, is_inlier] : each.model.members()) {
      fused.poses[set] = pose;
      fused.fit[set] = fit;
      fused.inlier[set] = is_inlier ? 1 : 0;
      fused.classes[set] = std::ssize(fused.structures);
      fused.weights[set] = particles.weight_of(set);
    }
    fused.structures.push_back(std::move(each.structure));
  }
  return fused;
}

}  // namespace fusion

Index searches_in(const Fusion& job) {
  constexpr Index kRounds = 20;  // of the whole, the halves and the classes together
  const Index paired = std::min(job.sets.sets(), fusion::Particles::kMostPaired);
  const auto partners = std::min(paired - 1, static_cast<Index>(fusion::kPartners * job.effort));
  return (job.pairs.empty() ? paired * partners / 2 : 0) + kRounds * job.sets.sets();
}

}  // namespace gpudist
