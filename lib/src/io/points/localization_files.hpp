#pragma once

// Points as tables, with a row for each, its set in `group`, and their other columns.

#include "io/csv/csv_writer.hpp"
#include "io/points/point_collection.hpp"

namespace gpudist::io {

/// In the points' own unit, with each one's `row`.
void write_point_table(CsvWriter& csv, const PointCollection& points);

// For these, nanometres_in() must know the points' unit.
using LocalizationWriter = std::function<void(const PointCollection& points)>;

void write_thunderstorm(CsvWriter& csv, const PointCollection& points);

/// Refuses to replace anything but a file that it wrote. Picasso drops points whose x or y is
/// negative.
LocalizationWriter picasso_writer(const Destination& destination);

}  // namespace gpudist::io
