#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace gpudist::test {

using NaiveRow = std::vector<long double>;

/// A metric by its textbook formula; empty for one that is not written here. minkowski has p = 3.
std::optional<long double> naive_distance(std::string_view metric, const NaiveRow& x,
                                          const NaiveRow& y, const NaiveRow& w);

}  // namespace gpudist::test
