#include "overlap/point_input.hpp"

#include <cmath>
#include <filesystem>

namespace gpudist {
namespace {

template <class Enum>
std::string name_in(std::span<const char* const> names, Enum value) {
  return names[static_cast<std::size_t>(value)];
}

std::array<std::pair<const char*, std::optional<double>>, 5> lengths_in(
    const PointOptions& options) {
  return {{{"sigma", options.sigma},
           {"sigma_z", options.sigma_z},
           {"min_sigma", options.min_sigma},
           {"max_sigma", options.max_sigma},
           {"pixel_size", options.pixel_size}}};
}

/// So many points are worth a GPU whatever they look like, and CUDA can start while they are read.
bool is_large(const std::optional<Source>& source) {
  std::error_code error;
  return source && std::filesystem::file_size(source->file, error) > 64 * kMiB && !error;
}

}  // namespace

Sides read_sides(Run& run, io::PointSources sources, io::PointReading reading) {
  const auto& [in, a, b] = sources;
  if (!in && !a && !b) throw InputError("no input; give `in = FILE`, or `a` and `b`");
  for (const auto& [name, value] : lengths_in(reading)) {
    require_field(!value || (*value > 0 && std::isfinite(*value)), name, "above 0");
  }
  if (reading.min_sigma && reading.max_sigma && *reading.min_sigma > *reading.max_sigma) {
    throw InputError("`min_sigma` is above `max_sigma`; swap them");
  }
  offer_table_fields(sources.a, sources.in);
  offer_table_fields(sources.b, sources.in, "b.");
  if (is_large(in) || is_large(a) || is_large(b)) run.back_end().start_gpu();

  const PhaseTimer timer(run.timings().read);
  reading.policy = (a ? a : b ? b : in).value().policy;
  Sides sides = io::read_points(sources, reading);
  Index held = 0;
  for (io::PointCollection& side : sides) {
    if (sides.size() > 1 && side.sets() > 1 && !reading.pool) {
      throw InputError(side.name, " holds ", side.sets(),
                       " sets, but a side is one; add `pool` to ",
                       "take all its points as one, or name it with `in` alone for every pair");
    }
    if (sides.size() > 1 || reading.pool) side.offsets = {0, side.count()};
    if (reading.pool) side.names.clear();
    held += held_bytes(side.view());
  }
  io::require_room_for_points(reading.policy, sides[0].name, held);
  return sides;
}

io::ResultWriter& open_result(Run& run, const Sides& sides, const PointOptions& options) {
  io::ResultWriter& result = run.result();
  for (const io::PointCollection& side : sides) run.log(LogLevel::info, side.description);
  for (const auto& [name, value] : lengths_in(options)) {
    if (value) result.attribute(name, *value);
  }
  if (options.group_by) result.attribute("group_by", *options.group_by);
  result.attribute("dimensions", sides[0].dimensions);
  return result;
}

Index held_bytes(const PointSets& sets) {
  const Index values = sets.dimensions + variance_columns(sets.spread, sets.dimensions);
  return sets.count * (2 * values + 4) * kBytesOf<double>;
}

OverlapSettings settings_of(const CostOptions& cost, Formula usual) {
  const Formula chosen = cost.formula.value_or(usual);
  if (chosen == Formula::gauss && !cost.width)
    throw InputError("`formula = gauss` needs `width = W`");
  if (chosen != Formula::gauss && cost.width) {
    throw InputError("`width` is for `formula = gauss`; the other formulas take `sigma`");
  }
  return {chosen, cost.width.value_or(0), cost.normalize, cost.precision, cost.dense};
}

std::string describe(const OverlapSettings& settings) {
  std::vector<std::string> parts{name_in(kFormulas, settings.formula)};
  if (settings.formula == Formula::gauss) parts.push_back("width " + shortest_text(settings.width));
  if (settings.normalization != Normalization::none) {
    parts.push_back("normalized by " + name_in(kNormalizations, settings.normalization));
  }
  parts.push_back(name_in(kPrecisions, settings.precision));
  if (settings.dense) parts.emplace_back("dense");
  return join(parts, ", ");
}

void record(const OverlapSettings& settings, io::ResultWriter& result) {
  result.attribute("formula", name_in(kFormulas, settings.formula));
  if (settings.formula == Formula::gauss) result.attribute("width", settings.width);
  result.attribute("normalize", name_in(kNormalizations, settings.normalization));
  result.attribute("precision", name_in(kPrecisions, settings.precision));
  result.attribute("dense", settings.dense);
}

void refuse_gpu_kernel(const Context& context, const char* job) {
  if (!context.kernel) return;
  throw InputError(job, " has no kernel ", name(*context.kernel),
                   "; use `device = cuda` for the GPU");
}

}  // namespace gpudist
