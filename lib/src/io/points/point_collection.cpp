#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <iterator>
#include <span>

#include "core/parallel.hpp"
#include "core/principal_axes.hpp"
#include "io/input_policy.hpp"
#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

/// Keeps the sign, so that a negative sigma stays wrong.
double squared(double sigma) { return sigma * std::abs(sigma); }

/// Puts the options' sigmas in place of the input's.
void replace_uncertainties(StoredPoints& stored, const PointReading& reading) {
  std::vector<PointColumn>& columns = stored.uncertainties;
  if (reading.sigma) stored.is_squared = true;
  const auto constant = [&](double sigma, const char* field) {
    stored.notes.push_back(concat(field, " ", shortest_text(sigma)));
    return PointColumn::constant(stored.is_squared ? squared(sigma) : sigma, stored.count(), "");
  };
  if (reading.sigma) columns.assign(stored.axes.size(), constant(*reading.sigma, "`sigma`"));
  if (!reading.sigma_z || columns.empty() || stored.axes.size() < 3) return;
  if (stored.has_covariances()) {
    throw InputError(stored.name, " has full covariances, which `sigma_z` cannot change; drop it");
  }
  columns[2] = constant(*reading.sigma_z, "`sigma_z`");
}

/// Equal variances on all axes are stored once, for the kernel that is fastest.
Spread settle_spread(StoredPoints& stored) {
  if (stored.has_covariances()) return Spread::full;
  std::vector<PointColumn>& columns = stored.uncertainties;
  for (const PointColumn& other : columns) {
    const PointColumn& first = columns[0];
    if (other.array == first.array && other.first == first.first && other.factor == first.factor)
      continue;
    for (Index row = 0; row < first.count; ++row) {
      if (other[row] != first[row]) return Spread::per_axis;
    }
  }
  columns.resize(std::min<std::size_t>(columns.size(), 1));
  return Spread::isotropic;
}

/// `min_sigma` and `max_sigma`, which go by a covariance's principal axes.
struct Limits {
  double least = 0;
  double most = HUGE_VAL;
  std::atomic<Index> raised = 0;
  std::atomic<Index> dropped = 0;

  /// False if the point is to be dropped.
  bool apply(std::span<double> variances, Spread spread, int dimensions) {
    if (least == 0 && most == HUGE_VAL) return true;
    const bool is_full = spread == Spread::full;
    const PrincipalAxes axes = is_full ? principal_axes(variances, dimensions) : PrincipalAxes{};
    const std::span<const double> along =
        is_full ? std::span<const double>(axes.variances).first(dimensions) : variances;
    if (std::ranges::any_of(along, [&](double variance) { return variance > most; })) {
      ++dropped;
      return false;
    }
    // Rounding may leave a flat covariance's least variance just below zero.
    const double zero = is_full ? -1e-14 * std::ranges::max(along) : 0;
    bool is_raised = false;
    for (std::size_t axis = 0; axis < along.size(); ++axis) {
      if (!(along[axis] >= zero && along[axis] < least)) continue;
      is_raised = true;
      if (is_full) {
        widen(variances, dimensions, axes.directions[axis], least - along[axis]);
      } else {
        variances[axis] = least;
      }
    }
    if (is_raised) ++raised;
    return true;
  }

  static void widen(std::span<double> covariance, int dimensions,
                    const std::array<double, 3>& direction, double variance) {
    for (int i = 0; i < dimensions; ++i) {
      for (int j = 0; j < dimensions; ++j) {
        covariance[i * dimensions + j] += variance * (direction[i] * direction[j]);
      }
    }
  }
};

[[noreturn]] void refuse_point(const std::string& place, const std::string& fault,
                               std::span<const double> variances, const PointSets& point) {
  PointSets position = point;
  position.variances = nullptr;
  const auto has = [&](auto test) { return std::ranges::any_of(variances, test); };
  std::string remedy = "correct or remove it";
  if (fault_of_point(position, 0).empty() && !has([](double value) { return std::isnan(value); })) {
    remedy += has([](double value) { return value > kLargestVariance; })
                  ? ", or drop such points with `max_sigma`"
                  : " (`min_sigma` raises an uncertainty that is zero or small, but not negative)";
  }
  throw InputError(place, " ", fault, "; ", remedy);
}

/// Puts a stored row at the place `at`. False if it is dropped.
bool place_point(const StoredPoints& stored, Index row, Index at, Limits& limits,
                 PointCollection& collection) {
  std::array<double, 3> position{};
  std::array<double, 9> entries{};
  std::ranges::transform(stored.axes, position.begin(),
                         [row](const PointColumn& axis) { return axis[row]; });
  std::ranges::transform(stored.uncertainties, entries.begin(), [&](const PointColumn& column) {
    return stored.is_squared ? column[row] : squared(column[row]);
  });
  const std::span variances(entries.data(), stored.uncertainties.size());
  if (!limits.apply(variances, collection.spread, collection.dimensions)) return false;

  const bool keeps_variances = !collection.variances.empty();
  const PointSets point{collection.dimensions, 1, position.data(),
                        keeps_variances ? entries.data() : nullptr, collection.spread};
  if (const std::string fault = fault_of_point(point, 0); !fault.empty()) {
    refuse_point(stored.place(row), fault, variances, point);
  }
  std::copy_n(position.begin(), point.dimensions, &collection.points[at * point.dimensions]);
  if (keeps_variances) std::ranges::copy(variances, &collection.variances[at * variances.size()]);
  return true;
}

/// Keeps the points that are marked, in their order.
void close_gaps(const std::vector<std::uint8_t>& is_kept, PointCollection& collection) {
  for (Uninitialised<double>* values : {&collection.points, &collection.variances}) {
    const std::size_t width = values->size() / is_kept.size();
    std::size_t end = 0;
    for (std::size_t at = 0; at < values->size(); ++at) {
      if (is_kept[at / width] != 0) (*values)[end++] = (*values)[at];
    }
    values->resize(end);
  }
  Index first = 0;
  Index kept = 0;
  for (Index& offset : collection.offsets) {
    kept += std::count(is_kept.begin() + std::exchange(first, offset), is_kept.begin() + offset, 1);
    offset = kept;
  }
}

/// Some rows of values that are `width` to a row.
template <class Values>
Values gathered(const Values& values, std::span<const Index> rows, Index width = 1) {
  Values chosen(rows.size() * width);
  for (Index i = 0; i < std::ssize(rows); ++i)
    std::copy_n(&values[rows[i] * width], width, &chosen[i * width]);
  return chosen;
}

/// `is_kept` is empty if all are.
void carry_columns(StoredPoints& stored, const std::vector<std::uint8_t>& is_kept,
                   PointCollection& collection) {
  for (Index at = 0; at < collection.count(); ++at) {
    if (is_kept.empty() || is_kept[at] != 0)
      collection.rows.push_back(stored.order.empty() ? at : stored.order[at]);
  }
  collection.columns = std::move(stored.columns);
  for (Column& column : collection.columns)
    column.values = gathered(column.values, collection.rows);
}

std::string describe(const PointCollection& collection, std::vector<std::string> notes,
                     const Limits& limits) {
  if (limits.raised > 0) notes.push_back("`min_sigma` raised " + counted(limits.raised, "point"));
  if (limits.dropped > 0)
    notes.push_back("`max_sigma` dropped " + counted(limits.dropped, "point"));
  notes.insert(notes.begin(),
               concat(counted(collection.count(), "point"), " in ",
                      counted(collection.sets(), "set"), ", ", collection.dimensions, "D, ",
                      collection.unit.empty() ? "no unit named" : "in " + collection.unit));
  return concat(collection.name, ": ", join(notes, "; "));
}

}  // namespace

double PointCollection::sigma(Index row, int axis) const {
  const int step = spread == Spread::isotropic ? 0 : spread == Spread::full ? dimensions + 1 : 1;
  return std::sqrt(variances[row * variance_columns(spread, dimensions) + axis * step]);
}

PointCollection PointCollection::subset(std::span<const Index> chosen,
                                        std::vector<Index> new_offsets) const {
  PointCollection part{name,
                       description,
                       unit,
                       dimensions,
                       spread,
                       gathered(points, chosen, dimensions),
                       gathered(variances, chosen, variance_columns(spread, dimensions)),
                       std::move(new_offsets),
                       {},
                       pixel_size,
                       gathered(rows, chosen)};
  for (const Column& column : columns)
    part.columns.push_back({column.title, gathered(column.values, chosen)});
  return part;
}

void require_room_for_points(const InputPolicy& policy, const std::string& name, Index bytes) {
  const std::optional<Index> limit = policy.memory_limit;
  if (!limit || bytes <= *limit + kFreeReaderBytes) return;
  throw InputError("the points of ", name, " are held whole, and take at least ", size_text(bytes),
                   "; raise `memory_limit`");
}

PointCollection settle(StoredPoints stored, const PointReading& reading) {
  replace_uncertainties(stored, reading);
  PointCollection collection{.name = stored.name,
                             .unit = stored.axes[0].unit,
                             .dimensions = static_cast<int>(stored.axes.size()),
                             .spread = settle_spread(stored),
                             .offsets = stored.offsets,
                             .names = std::move(stored.names),
                             .pixel_size = stored.pixel_size.nanometres};
  Limits limits{squared(reading.min_sigma.value_or(0)),
                squared(reading.max_sigma.value_or(HUGE_VAL))};
  const Index count = collection.count();
  collection.points.resize(count * collection.dimensions);
  if (reading.needs_uncertainty) collection.variances.resize(count * stored.uncertainties.size());
  std::vector<std::uint8_t> is_kept(reading.max_sigma ? count : 0);
  for_each_piece({0, count}, 64 * kKiB, reading.policy.threads, [&](Range piece) {
    for (Index at = piece.first; at < piece.end(); ++at) {
      const bool is_placed =
          place_point(stored, stored.order.empty() ? at : stored.order[at], at, limits, collection);
      if (is_placed && reading.max_sigma) is_kept[at] = 1;
    }
  });
  if (reading.carries_columns) carry_columns(stored, is_kept, collection);
  if (limits.dropped > 0) close_gaps(is_kept, collection);
  if (limits.dropped > 0 && collection.count() == 0) {
    throw InputError("`max_sigma` ", shortest_text(*reading.max_sigma), " drops every point of ",
                     stored.name, "; raise it, and give it in the points' own unit",
                     collection.unit.empty() ? "" : ", " + collection.unit);
  }
  collection.description = describe(collection, stored.notes, limits);
  return collection;
}

}  // namespace gpudist::io
