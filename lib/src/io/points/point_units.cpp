#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>

#include "io/files/text_reader.hpp"
#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

struct Unit {
  std::string_view symbol;
  double nanometres;
  std::string_view spellings;
};

// The signs for micro and angstrom each come as either of two Unicode letters, or in Latin-1.
constexpr std::array kUnits{
    Unit{"nm", 1, "nanometer,nanometre"},
    Unit{"um", 1e3, "\u00b5m,\u03bcm,\xb5m,micron,micrometer,micrometre"},
    Unit{"mm", 1e6, "millimeter,millimetre"},
    Unit{"m", 1e9, "meter,metre"},
    Unit{"angstrom", 0.1, "a,\u00c5,\u212b,\xc5,\u00e5ngstr\u00f6m,\u00c5ngstr\u00f6m,angstrom"},
    Unit{"px", 0, "pix,pixel,camera pixel"}};

/// A variance's column names the square of its unit.
std::string_view without_square(std::string_view unit) {
  for (const std::string_view square : {"^2", "**2", "2", "\u00b2"}) {
    if (unit.ends_with(square)) return unit.substr(0, unit.size() - square.size());
  }
  return unit;
}

std::vector<PointColumn*> columns_of(StoredPoints& points) {
  std::vector<PointColumn*> columns;
  for (PointColumn& column : points.axes) columns.push_back(&column);
  for (PointColumn& column : points.uncertainties) columns.push_back(&column);
  return columns;
}

double nanometres_per(const std::string& unit, const StoredPoints& points,
                      const std::string& units) {
  if (const std::optional<double> size = nanometres_in(unit, points.pixel_size.nanometres))
    return *size;
  if (unit != "px") {
    throw InputError("the input mixes the units ", units, ", and '", unit, "' in ", points.name,
                     " is no known length; convert it to nm");
  }
  const std::string& cause = points.pixel_size.origin;
  throw InputError("the input mixes the units ", units, ", and the size of a pixel of ",
                   points.name, " is not known", cause.empty() ? "" : " (" + cause + ")",
                   "; give it in nm with `pixel_size`");
}

void convert_to_nanometres(StoredPoints& points, const std::string& units) {
  std::set<std::string> converted;
  const auto convert = [&](PointColumn& column, bool is_squared) {
    if (column.unit.empty() || column.unit == "nm") return;
    const double factor = nanometres_per(column.unit, points, units);
    column.factor = is_squared ? factor * factor : factor;
    if (converted.insert(column.unit).second) {
      points.notes.push_back(concat("1 ", column.unit, " = ", factor, " nm",
                                    column.unit == "px" ? " by " + points.pixel_size.origin : ""));
    }
    column.unit = "nm";
  };
  for (PointColumn& column : points.axes) convert(column, false);
  for (PointColumn& column : points.uncertainties) convert(column, points.is_squared);
}

/// Points that name no unit are in pixels of the given size, which for 1 are plain nm. Says whether
/// that size applies to these points.
bool assume_pixels(StoredPoints& points) {
  if (points.axes.empty()) return false;
  std::string& unit = points.axes[0].unit;
  if (!unit.empty()) return unit == "px";
  unit = points.pixel_size.nanometres == 1 ? "nm" : "px";
  if (unit == "nm") points.pixel_size = {};
  return true;
}

}  // namespace

std::string unit_symbol(const std::string& text) {
  const std::string word = lower_case(without_square(trimmed(text)));
  for (const Unit& unit : kUnits) {
    for (const std::string& spelling : split(unit.spellings, ',')) {
      if (word == spelling || word == spelling + "s") return std::string(unit.symbol);
    }
  }
  return word == "-" ? "" : word;
}

void refuse_squared_unit(const Record& sigma) {
  if (without_square(trimmed(sigma.unit)) == trimmed(sigma.unit)) return;
  throw InputError(sigma.name, ": '", sigma.title, "' is read as a length, but its unit is ",
                   sigma.unit, "; name it 'scale' if it holds variances, or correct the unit");
}

std::string picasso_notes(const std::string& file) {
  return std::filesystem::path(file).replace_extension(".yaml");
}

PixelSize picasso_pixel_size(const std::string& file) {
  const std::string name = picasso_notes(file);
  PixelSize size{.origin = name + " has no Pixelsize"};
  try {
    // Each step of processing appends a document, and the last word counts.
    for (const YAML::Node& document : YAML::LoadAll(read_text(open_input({name, ""})))) {
      if (!document.IsMap() || !document["Pixelsize"]) continue;
      const auto value = document["Pixelsize"].as<double>(0);
      size = value > 0 && std::isfinite(value)
                 ? PixelSize{value, name}
                 : PixelSize{.origin = "the Pixelsize in " + name + " is no positive number"};
    }
  } catch (const InputError&) {
    size.origin = name + " cannot be read";
  } catch (const YAML::Exception& error) {
    size.origin = concat(name, ", line ", error.mark.line + 1, ": ", error.msg);
  }
  return size;
}

std::optional<double> nanometres_in(const std::string& unit, std::optional<double> pixel_size) {
  if (unit == "px") return pixel_size;
  const auto* known = std::ranges::find(kUnits, unit, &Unit::symbol);
  return known != kUnits.end() ? std::optional(known->nanometres) : std::nullopt;
}

void unify_units(std::vector<StoredPoints>& sides, const PointReading& reading) {
  std::set<std::string> units;
  std::set<double> pixel_sizes;
  bool uses_pixel_size = reading.writes_lengths;
  for (StoredPoints& side : sides) {
    if (reading.shows_lengths && reading.pixel_size && assume_pixels(side)) uses_pixel_size = true;
    for (PointColumn* column : columns_of(side)) {
      if (column->unit.empty()) column->unit = side.axes[0].unit;
      if (!column->unit.empty()) units.insert(column->unit);
      if (column->unit == "px" && side.pixel_size.nanometres) {
        pixel_sizes.insert(*side.pixel_size.nanometres);
      }
    }
  }
  const bool agree = units.size() <= 1 && pixel_sizes.size() <= 1;
  if (reading.pixel_size && !uses_pixel_size && (agree || !units.contains("px"))) {
    throw InputError("`pixel_size` has no effect, since ",
                     units.contains("px") ? "all of the input is in pixels, and stays so"
                                          : "none of the input is known to be in pixels",
                     "; leave it out, and give lengths in the input's own unit");
  }
  if (agree) return;
  const std::string listed = join({units.begin(), units.end()}, " and ");
  for (StoredPoints& side : sides) convert_to_nanometres(side, listed);
}

}  // namespace gpudist::io
