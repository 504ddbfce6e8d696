#include "overlap/point_input.hpp"

#include <array>
#include <utility>

#include "log.hpp"
#include "option_values.hpp"

namespace gpudist {
namespace {

constexpr const char* kInputHeading =
    "Input (a source is FILE, FILE:/path, or - for standard input)";

// In the order of their enumerations.
constexpr std::array kFormulas{"plain", "fusion2d", "fusion3d", "gauss"};
constexpr std::array kNormalizations{"none", "count", "self"};
constexpr std::array kPrecisions{"float64", "float32"};

template <class Enum>
auto one_named(std::span<const char* const> names) {
  std::vector<std::pair<std::string, Enum>> choices;
  for (const char* name : names) choices.emplace_back(name, static_cast<Enum>(choices.size()));
  return one_of<Enum>(choices);
}

template <class Enum>
std::string name_in(std::span<const char* const> names, Enum value) {
  return names[static_cast<std::size_t>(value)];
}

}  // namespace

void PointOptions::declare(Subcommand& subcommand) {
  subcommand.heading(kInputHeading)
      .option("`in`", "SOURCE", into(sources.in, as_source),
              "Groups a and b, or a collection: HDF5, Picasso, ThunderSTORM, SMAP, MATLAB or CSV")
      .option("`a`", "SOURCE", into(sources.a, as_source), "The set that stays in place")
      .option("`b`", "SOURCE", into(sources.b, as_source), "The set that poses move");
  table.declare(subcommand);
  b_table.declare(subcommand, "b");
  subcommand.flag("`pool`", pool, "Take all the sets of an input as one, such as a field of picks");
  declare_reading(subcommand);
  subcommand.excludes("`group_by`", {"`a`", "`b`"});
}

void PointOptions::declare_collection(Subcommand& subcommand) {
  subcommand.heading(kInputHeading)
      .option("`in`", "SOURCE", into(sources.in, as_source),
              "A collection of sets: HDF5, Picasso, ThunderSTORM, SMAP, MATLAB or CSV");
  table.declare(subcommand);
  declare_reading(subcommand);
}

void PointOptions::declare_reading(Subcommand& subcommand) {
  subcommand
      .option("`group_by`", "COLUMN", into(reading.group_by, as_text),
              "The column that splits a table into sets (default: group)")
      .option("`pixel_size`", "NM", into(reading.pixel_size, as_positive),
              "A camera pixel in nm, for input that mixes units (default: from Picasso's .yaml)")
      .flag("`ignore_z`", reading.ignore_z, "Read 3D points as 2D");
  subcommand.heading("Uncertainty (S is a standard deviation, never a variance)")
      .option("`sigma`", "S", into(reading.sigma, as_positive), "Give every point this one")
      .option("`sigma_z`", "S", into(reading.sigma_z, as_positive), "The same, along z only")
      .option("`min_sigma`", "S", into(reading.min_sigma, as_positive),
              "Raise smaller ones, and zero, to S")
      .option("`max_sigma`", "S", into(reading.max_sigma, as_positive),
              "Drop points above S on any axis");
}

std::vector<io::PointCollection> PointOptions::read(Formula formula) const {
  if (!sources.in && !sources.a && !sources.b) {
    throw InputError("no input; give `in` FILE, or `a` and `b`");
  }
  if (reading.min_sigma && reading.max_sigma && *reading.min_sigma > *reading.max_sigma) {
    throw InputError("`min_sigma` is above `max_sigma`; swap them");
  }
  io::PointReading how = reading;
  how.needs_uncertainty = formula != Formula::gauss;
  io::PointSources chosen = sources;
  auto& [in, a, b] = chosen;
  table.apply_to(a ? &*a : in ? &*in : nullptr);
  b_table.apply_to(b ? &*b : a && in ? &*in : nullptr);
  std::vector<io::PointCollection> sides = io::read_points(chosen, how);
  Index held = 0;
  for (io::PointCollection& side : sides) {
    if (sides.size() > 1 && side.sets() > 1 && !pool) {
      throw InputError(side.name, " holds ", side.sets(),
                       " sets, but a side is one; add `pool` to ",
                       "take all its points as one, or name it with `in` alone for every pair");
    }
    if (sides.size() > 1 || pool) side.offsets = {0, side.count()};
    if (pool) side.names.clear();
    held += held_bytes(side.view());
  }
  io::require_room_for_points(sides[0].name, held);
  return sides;
}

void announce(const std::vector<io::PointCollection>& sides) {
  for (const io::PointCollection& side : sides) log::info(side.description);
}

void PointOptions::record(const io::PointCollection& points, io::Hdf5Result& result) const {
  const std::array<std::pair<const char*, std::optional<double>>, 5> numbers{
      {{"sigma", reading.sigma},
       {"sigma_z", reading.sigma_z},
       {"min_sigma", reading.min_sigma},
       {"max_sigma", reading.max_sigma},
       {"pixel_size", reading.pixel_size}}};
  for (const auto& [name, value] : numbers) {
    if (value) result.attribute(name, *value);
  }
  if (reading.group_by) result.attribute("group_by", *reading.group_by);
  result.attribute("dimensions", points.dimensions);
}

Index held_bytes(const PointSets& sets) {
  const Index values = sets.dimensions + variance_columns(sets.spread, sets.dimensions);
  return sets.count * (2 * values + 4) * kBytesOf<double>;
}

void CostOptions::declare(Subcommand& subcommand) {
  subcommand.heading("Cost (d is two points' difference, S their summed covariance, q = d' S^-1 d)")
      .option("`formula`", "NAME", into(formula, one_named<Formula>(kFormulas)),
              "plain: exp(-q); fusion2d: exp(-q/2) / sqrt(det S); fusion3d: exp(-q) / sqrt(det S); "
              "gauss: exp(-|d|^2 / W^2) / (m n)")
      .option("`width`", "W", into(width, as_positive), "The width for gauss")
      .option("`normalize`", "NAME", into(normalization, one_named<Normalization>(kNormalizations)),
              "Divide by none (default), count: m n, or self: sqrt(cost(a,a) cost(b,b))")
      .option("`precision`", "NAME", into(precision, one_named<Precision>(kPrecisions)),
              "float64 (default; relative error 1e-12) or float32 (1e-5)")
      .flag("`dense`", dense, "Skip no pair of points, however far apart");
}

OverlapSettings CostOptions::settings(Formula usual) const {
  const Formula chosen = formula.value_or(usual);
  if (chosen == Formula::gauss && !width) throw InputError("`formula = gauss` needs `width` W");
  if (chosen != Formula::gauss && width) {
    throw InputError("`width` is for `formula = gauss`; the other formulas take `sigma`");
  }
  return {chosen, width.value_or(0), normalization, precision, dense};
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

void record(const OverlapSettings& settings, io::Hdf5Result& result) {
  result.attribute("formula", name_in(kFormulas, settings.formula));
  if (settings.formula == Formula::gauss) result.attribute("width", settings.width);
  result.attribute("normalize", name_in(kNormalizations, settings.normalization));
  result.attribute("precision", name_in(kPrecisions, settings.precision));
  result.attribute("dense", settings.dense);
}

}  // namespace gpudist
