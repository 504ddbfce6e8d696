#include <algorithm>
#include <array>

#include "io/files/table_choice.hpp"
#include "io/points/stored_points.hpp"

namespace gpudist::io {
namespace {

/// Whether the points themselves are read from such a column, in any of the formats.
bool is_own(const Column& column) {
  constexpr std::array kNames{"x",
                              "y",
                              "z",
                              "xnm",
                              "ynm",
                              "znm",
                              "lpx",
                              "lpy",
                              "lpz",
                              "locprecnm",
                              "locprecznm",
                              "uncertainty",
                              "uncertainty_xy",
                              "uncertainty_z",
                              "sigma_x",
                              "sigma_y",
                              "sigma_z",
                              "scale",
                              "scale_z",
                              "points",
                              "covariance",
                              "offsets",
                              "group",
                              "pixel_size"};
  // With a unit, `sigma` is the width of ThunderSTORM's spot.
  return header_key(column.title) == "sigma" ||
         std::ranges::count(kNames, header_key(column.name()), header_key) > 0;
}

}  // namespace

std::vector<Column> other_columns(const Record& table, Index count, const PointReading& reading) {
  std::vector<Column> columns;
  for (const std::string& name :
       table.member_names ? table.member_names() : std::vector<std::string>()) {
    if (is_own({name})) continue;
    require_room_for_points(reading.policy, table.name,
                            count * (kLeastBytesPerPoint + 8 * std::ssize(columns)));
    try {
      const std::optional<Record> member = table.find(name);
      if (member && name == "columns")
        std::ranges::move(other_columns(*member, count, reading), std::back_inserter(columns));
      if (!member || !member->numbers || member->shape.empty() || !member->is_vector() ||
          member->size() != count)
        continue;
      Column column{name, member->read()};
      if (!member->unit.empty()) column.title = concat(column.name(), " [", member->unit, "]");
      columns.push_back(std::move(column));
    } catch (const InputError&) {
      reading.policy.remark(concat("'", name, "' of ", table.name,
                                   " is not carried along, as it is no column of numbers"));
    }
  }
  return columns;
}

}  // namespace gpudist::io
