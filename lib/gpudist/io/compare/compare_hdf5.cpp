#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "gpudist/io/compare/compare_tally.hpp"
#include "gpudist/io/hdf5/hdf5_dataset.hpp"

namespace gpudist::io {
namespace {

constexpr Index kBlockValues = Index{1} << 18;

/// By their paths below `root`.
std::map<std::string, Hdf5Object> result_datasets(const Hdf5Object& root) {
  std::map<std::string, Hdf5Object> datasets;
  for (Hdf5Object& dataset : root.datasets()) {
    std::string path = dataset.path().substr(root.path().size());
    if (path.find("/timings/") != std::string::npos) continue;
    datasets.emplace(std::move(path), std::move(dataset));
  }
  return datasets;
}

/// Covers `slab` in order with parts of at most kBlockValues, cutting from `axis` on.
void for_each_block(Slab slab, std::size_t axis,
                    const std::function<void(const Slab& part, Index values)>& visit) {
  const Index values = element_count(slab.count, "");
  if (values <= kBlockValues) return visit(slab, values);
  const Index length = slab.count[axis];
  const Index step = std::max<Index>(1, kBlockValues / (values / length));
  for (Index first = 0; first < length; first += step) {
    slab.first[axis] = first;
    slab.count[axis] = std::min(step, length - first);
    for_each_block(slab, axis + 1, visit);
  }
}

void tally_block(const DatasetReader& expected, const DatasetReader& got, const Slab& part,
                 Index values, Tally& tally) {
  const std::optional<ScalarType> expected_type = expected.info().type;
  const std::optional<ScalarType> got_type = got.info().type;
  if (!expected_type || !got_type) {
    const std::vector<std::string> first = expected.read_strings(part);
    const std::vector<std::string> second = got.read_strings(part);
    for (Index index = 0; index < values; ++index) tally.add_text(first[index], second[index]);
    return;
  }
  std::vector<std::uint8_t> first(values * bytes_of(*expected_type));
  std::vector<std::uint8_t> second(values * bytes_of(*got_type));
  expected.read_numbers(part, first.data());
  got.read_numbers(part, second.data());
  if (expected_type == got_type && first == second) return tally.add_equal(values);
  const bool are_integers = !is_float(*expected_type) && !is_float(*got_type);
  for (Index index = 0; index < values; ++index) {
    tally.add_number(value_at(*expected_type, first.data(), index),
                     value_at(*got_type, second.data(), index), are_integers);
  }
}

void compare_datasets(const Hdf5Object& expected, const Hdf5Object& got,
                      const CompareOptions& options, Comparison& comparison) {
  const DatasetReader expected_reader(expected);
  const DatasetReader got_reader(got);
  const DatasetInfo& first = expected_reader.info();
  const DatasetInfo& second = got_reader.info();
  const bool are_comparable = (first.type && second.type) || (first.is_text && second.is_text);
  if (first.shape != second.shape || (!are_comparable && first.type_name != second.type_name)) {
    comparison.differences.push_back(concat(expected.path(), ": expected ", shape_and_type(first),
                                            ", got ", shape_and_type(second)));
    return;
  }
  if (!are_comparable) {
    throw InputError(expected.name(), " holds ", first.type_name, " values, which cannot be ",
                     "compared; name the result's own group as FILE:/group");
  }
  if (first.is_column_major != second.is_column_major && first.shape.size() > 1) {
    throw InputError("only one of ", expected.name(), " and ", got.name(),
                     " is a MATLAB variable, with reversed axes; save both in the same way");
  }
  Tally tally(options);
  for_each_block({Shape(first.shape.size(), 0), first.stored_shape()}, 0,
                 [&](const Slab& part, Index values) {
                   tally_block(expected_reader, got_reader, part, values, tally);
                 });
  tally.report(expected.path(), comparison);
}

}  // namespace

Comparison compare(const Hdf5Object& expected, const Hdf5Object& got,
                   const CompareOptions& options) {
  const std::map<std::string, Hdf5Object> wanted = result_datasets(expected);
  const std::map<std::string, Hdf5Object> found = result_datasets(got);
  Comparison comparison{"dataset", std::ssize(wanted)};
  for (const auto& [path, dataset] : wanted) {
    if (found.contains(path)) {
      compare_datasets(dataset, found.at(path), options, comparison);
    } else {
      comparison.differences.push_back(dataset.path() + ": missing from " + got.name());
    }
  }
  for (const auto& [path, dataset] : found) {
    if (options.ignore_extra || wanted.contains(path)) continue;
    comparison.differences.push_back(dataset.path() + ": only in " + got.name());
  }
  return comparison;
}

}  // namespace gpudist::io
