#include <algorithm>
#include <array>

#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

/// The names that one program gives to its columns.
struct Dialect {
  const char* format;
  const char* sigma_x;  ///< the column that tells the dialect
  const char* sigma_y;  ///< null if sigma_x serves for both
  const char* sigma_z;
  bool may_be_isotropic = false;  ///< without sigma_z, sigma_x serves for z too
  bool is_squared = false;
  const char* axis_suffix = "";
  const char* lateral_unit = "";
  const char* axial_unit = "";
};

constexpr Dialect kSmap{"SMAP", "locprecnm", nullptr, "locprecznm", false, false, "nm", "nm", "nm"};
constexpr Dialect kPicasso{"Picasso", "lpx", "lpy", "lpz", false, false, "", "px", "nm"};
constexpr Dialect kThunderStorm{"ThunderSTORM", "uncertainty", nullptr, "uncertainty_z"};
constexpr Dialect kPlain{"table", "sigma", nullptr, "sigma_z", true};
constexpr std::array kDialects{kPicasso,
                               Dialect{"ThunderSTORM", "uncertainty_xy", nullptr, "uncertainty_z"},
                               kThunderStorm, Dialect{"table", "sigma_x", "sigma_y", "sigma_z"},
                               Dialect{"table", "scale", nullptr, "scale_z", true, true}};

Dialect recognise(const Record& table, const PointReading& reading) {
  if (table.find("xnm")) return kSmap;
  const std::optional<Record> sigma = table.find("sigma");
  const auto* found = std::ranges::find_if(
      kDialects, [&](const Dialect& dialect) { return table.find(dialect.sigma_x).has_value(); });
  if (found == kDialects.end()) {
    const bool is_spot_width = sigma && sigma->title.find('[') != std::string::npos;
    if (is_spot_width && reads_uncertainty(reading)) {
      throw InputError(table.name, " has no uncertainty column: in ThunderSTORM, '", sigma->title,
                       "' is the spot's width; export 'uncertainty' too, give `sigma`, or rename ",
                       "that column to 'uncertainty [", sigma->unit, "]' if it is one");
    }
    return table.title == "locs" && !sigma ? kPicasso : kPlain;
  }
  if (sigma && found->is_squared && reads_uncertainty(reading)) {
    throw InputError(table.name, " has both sigma and scale; keep one of them");
  }
  return *found;
}

/// Reads a table's columns, and keeps their titles for the log.
struct ColumnTaker {
  const Record& table;
  Index rows = 0;
  std::vector<std::string> titles;
  bool takes_variances = false;

  PointColumn take(const std::string& name, const std::string& usual_unit) {
    const Record column = table.at(name);
    if (!column.is_vector() || column.size() != rows) {
      throw InputError(column.name, " has the shape ", shape_text(column.shape), ", but there are ",
                       counted(rows, "point"), "; give one value for each");
    }
    if (!takes_variances) refuse_squared_unit(column);
    titles.push_back("'" + column.title + "'");
    return PointColumn::of(column.read(),
                           column.unit.empty() ? usual_unit : unit_symbol(column.unit));
  }
};

std::vector<PointColumn> take_uncertainties(ColumnTaker& taker, const Dialect& dialect, bool is_3d,
                                            const PointReading& reading) {
  const Record& table = taker.table;
  if (!table.find(dialect.sigma_x)) {
    throw InputError(table.name, " has no column of uncertainties, such as '", dialect.sigma_x,
                     "'; ", table.contents_or_shape(), "; add one, or give `sigma`");
  }
  std::vector<PointColumn> columns{taker.take(dialect.sigma_x, dialect.lateral_unit)};
  columns.push_back(dialect.sigma_y != nullptr ? taker.take(dialect.sigma_y, dialect.lateral_unit)
                                               : columns[0]);
  if (!is_3d) return columns;
  if (!reading.sigma_z && table.find(dialect.sigma_z)) {
    columns.push_back(taker.take(dialect.sigma_z, dialect.axial_unit));
  } else if (reading.sigma_z || dialect.may_be_isotropic) {
    if (!reading.sigma_z) taker.titles.back() += " for all three axes";
    columns.push_back(columns[0]);  // `sigma_z` replaces it later
  } else {
    throw InputError(table.name, " has z but no '", dialect.sigma_z, "'; give the axial ",
                     "uncertainty with `sigma_z`, or use `ignore_z`");
  }
  return columns;
}

/// Programs that fit in 2D may still write a z of zero, with no uncertainty for it.
bool has_idle_z(const Record& table, const Dialect& dialect, const PointColumn& z) {
  const auto is_zero = [](double value) { return value == 0; };
  return !dialect.may_be_isotropic && !z.array->empty() && !table.find(dialect.sigma_z) &&
         std::ranges::all_of(*z.array, is_zero);
}

}  // namespace

std::optional<StoredPoints> table_points(const Record& table, const PointReading& reading) {
  std::optional<Record> x = table.find("xnm");
  if (!x) x = table.find("x");
  if (!x) return std::nullopt;
  const Dialect dialect = recognise(table, reading);
  const std::string suffix = dialect.axis_suffix;

  StoredPoints points{.name = table.name, .is_squared = dialect.is_squared};
  points.place = [name = table.name, row_text = x->row_text](Index row) {
    return concat(name, ", ", row_text(row));
  };
  require_room_for_points(reading.policy, table.name, x->size() * kLeastBytesPerPoint);
  ColumnTaker taker{table, x->size()};
  points.axes.push_back(taker.take("x" + suffix, dialect.lateral_unit));
  points.axes.push_back(taker.take("y" + suffix, dialect.lateral_unit));
  if (!reading.ignore_z && table.find("z" + suffix)) {
    points.axes.push_back(taker.take("z" + suffix, dialect.axial_unit));
    if (!reading.sigma_z && has_idle_z(table, dialect, points.axes[2])) {
      points.axes.pop_back();
      taker.titles.back() += " (all zero, so left out)";
    }
  }
  points.notes.push_back(concat(dialect.format, " columns ", join(taker.titles, ", ")));

  if (reads_uncertainty(reading)) {
    taker.titles.clear();
    taker.takes_variances = dialect.is_squared;
    points.uncertainties = take_uncertainties(taker, dialect, points.axes.size() == 3, reading);
    points.notes.push_back(concat(dialect.is_squared ? "variances" : "standard deviations",
                                  " from ", join(taker.titles, ", ")));
  }
  points.offsets = {0, points.count()};
  if (reading.group_by || table.find("group")) {
    split_by_labels(table.at(reading.group_by.value_or("group")), points);
  }
  return points;
}

}  // namespace gpudist::io
