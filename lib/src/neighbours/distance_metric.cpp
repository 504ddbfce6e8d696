#include "neighbours/distance_metric.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>

#include "gpudist/gpudist.hpp"
#include "io/matrices/matrix_source.hpp"
#include "metrics/builtin.hpp"
#include "metrics/expression.hpp"

namespace gpudist {
namespace {

std::string metric_for_stated(const std::string& stated) {
  if (stated == "angular") return "cosine";
  if (stated == "euclidean" || stated == "hamming" || stated == "jaccard") return stated;
  throw InputError("the input's attribute 'distance' is '", stated,
                   "', which is no metric of ann-benchmarks; choose one with `metric`");
}

bool is_named(const std::string& metric, std::string_view name) {
  return lower_case(trimmed(metric)) == name;
}

bool is_one_name(const std::string& metric) {
  return std::ranges::all_of(trimmed(metric), [](unsigned char c) { return std::isalpha(c); });
}

std::vector<double> checked_weights(const Source& source, const io::MatrixSource& rows) {
  std::vector<double> weights = io::read_weights(source, rows);
  try {
    metrics::validate_weights(weights, rows.columns);
  } catch (const InputError& error) {
    throw InputError(source.text(), ": ", error.what());
  }
  return weights;
}

/// Bytes above 1 are counts or packed bits. Of wider words, no count comes near the top.
void refuse_if_maybe_packed(const io::MatrixSource& set, const metrics::Plan& plan) {
  const bool is_word = set.type == ScalarType::uint32 || set.type == ScalarType::uint64;
  if (plan.logical_columns.empty() || (set.type != ScalarType::uint8 && !is_word)) return;
  const std::optional<double> found = io::first_value(set, [&](Index column, double value) {
    return value >= (is_word ? 0x1p31 : 2) &&
           std::ranges::any_of(plan.logical_columns, [&](const metrics::Columns& columns) {
             return column >= columns.first && column < columns.first + columns.count;
           });
  });
  if (!found) return;
  throw InputError(
      set.name, " holds ", name(set.type), " values such as ", *found,
      ", which may be packed bits; add `packed = yes` if they are, or `packed = no` if ",
      "each is one value");
}

/// Whether the header says that a place's columns are in degrees. Refuses one that says they are
/// swapped.
bool names_degrees(const io::MatrixSource& set, const metrics::Plan& plan, bool has_option) {
  if (set.header.names.empty()) return false;
  bool degrees = false;
  for (const Index first : plan.latitudes) {
    const std::string latitude = lower_case(set.header.names[first]);
    const std::string longitude = lower_case(set.header.names[first + 1]);
    const auto has = [](const std::string& text, const char* part) {
      return text.find(part) != std::string::npos;
    };
    if (has(longitude, "lat") && !has(longitude, "lon") &&
        (has(latitude, "lon") || has(latitude, "lng"))) {
      throw InputError("haversine takes the latitude first, but ", set.name, " has '", latitude,
                       "' before '", longitude, "'; put them in order with `columns`");
    }
    const std::string said =
        concat(latitude, " ", longitude, " ", lower_case(set.header.units[first]));
    if (has_option && has(said, "rad")) {
      throw InputError("the header of ", set.name, " says radians; leave out `degrees`");
    }
    degrees = degrees || has(said, "deg") || has(said, "\u00b0");
  }
  return degrees;
}

void require_latitudes(const io::MatrixSource& set, const metrics::Plan& plan, bool degrees) {
  if (plan.latitudes.empty()) return;
  const double pole = degrees ? 90 : std::numbers::pi_v<float> / 2;  // float32 rounds it up
  const std::optional<double> found = io::first_value(set, [&](Index column, double value) {
    return std::abs(value) > pole && std::ranges::count(plan.latitudes, column) > 0;
  });
  if (!found || !std::isfinite(*found)) return;
  throw InputError(set.name, " has the latitude ", *found, ", which is beyond ",
                   degrees ? "90 degrees; put the latitude before the longitude with `columns`"
                           : "pi/2; add `degrees` if the places are in degrees");
}

}  // namespace

std::vector<std::pair<std::string, std::string>> metric_names() {
  std::vector<std::pair<std::string, std::string>> names;
  for (const metrics::Builtin& metric : metrics::builtins()) {
    names.emplace_back(concat(metric.name, metric.has_parameter ? "(p)" : ""), metric.alias);
  }
  return names;
}

DistanceMetric DistanceMetric::of(const MetricOptions& options, const io::DistanceSets& input) {
  DistanceMetric metric{.text = options.text          ? *options.text
                                : input.stated_metric ? metric_for_stated(*input.stated_metric)
                                                      : "euclidean",
                        .degrees = options.degrees};
  auto& [text, rows, weights, packed, degrees, plan] = metric;
  const auto& [query, train] = input.sets;
  const bool names_packed_bits = metric.is_bits() || is_named(text, "tanimoto");
  if (names_packed_bits && options.packed == false) {
    throw InputError(text, " is for packed bits; leave out `packed = no`, or use ",
                     metric.is_bits() ? "hamming" : "jaccard");
  }
  // Booleans are one bit each as they are, and would gain padding.
  const bool are_booleans = query.type == ScalarType::boolean && train.type == ScalarType::boolean;
  packed = options.packed == true && !are_booleans && !metric.is_bits();
  if (names_packed_bits || (packed && is_one_name(text))) {
    const auto [query_bytes, train_bytes, bits] = io::as_packed_bits(input.sets);
    rows = {query_bytes, train_bytes, {Metric::hamming, ScalarType::uint8, query_bytes.row_bytes}};
  } else {
    rows = io::as_numbers(input.sets);
  }
  packed = packed || is_named(text, "tanimoto");
  if (options.weights && packed) {
    throw InputError("packed bits take no `weights`; unpack them, and give a weight for each");
  }
  if (options.weights) weights = checked_weights(*options.weights, query);

  const auto compile = [&] {
    return metrics::compile(metric.text,
                            {metric.rows.format.type, metric.rows.format.columns, metric.weights,
                             metric.packed, metric.degrees, are_booleans});
  };
  plan = compile();
  if (packed && plan.logical_columns.empty()) {
    throw InputError("`packed` is for hamming and the boolean metrics, and ", text,
                     " is neither; leave it out");
  }
  if (degrees && plan.latitudes.empty()) {
    throw InputError("`degrees` is for haversine; leave it out");
  }
  if (names_degrees(query, plan, degrees) || names_degrees(train, plan, degrees)) {
    degrees = true;
    plan = compile();
  }
  for (const io::MatrixSource* set : {&query, &train}) {
    require_latitudes(*set, plan, degrees);
    if (!packed && !options.packed) refuse_if_maybe_packed(*set, plan);
    if (input.is_one_matrix) break;
  }
  return metric;
}

bool DistanceMetric::is_bits() const { return is_named(text, "bits"); }

void DistanceMetric::record(io::ResultWriter& result) const {
  result.attribute("metric", text);
  if (packed) result.attribute("packed", true);
  if (degrees) result.attribute("degrees", true);
  std::vector<std::string> numbers(weights.size());
  std::ranges::transform(weights, numbers.begin(), shortest_text);
  if (!numbers.empty()) result.attribute("weights", join(numbers, ","));
}

std::string DistanceMetric::describe() const {
  return concat(weights.empty() ? "" : "weighted ", text, packed ? " of packed bits" : "",
                degrees ? " of degrees" : "", ", ", rows.format.columns, " x ",
                name(rows.format.type));
}

}  // namespace gpudist
