#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "io/compare/compare.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/results/hdf5_result_group.hpp"
#include "io/results/schema.hpp"
#include "io/results/stored_results.hpp"

namespace gpudist::io {
namespace {

constexpr Index kBlockValues = Index{1} << 18;

bool is_result(const Hdf5Object& group) {
  return group.text_attribute("subcommand") || !read_parameters(group).empty();
}

/// What counts in a file or group, by the paths below it.
struct Contents {
  std::map<std::string, Hdf5Object> datasets;
  std::set<std::string> groups{""};  ///< those whose attributes count: the root, and each result

  explicit Contents(const Hdf5Object& root) {
    for (Hdf5Object& dataset : root.datasets()) {
      std::string path = dataset.path().substr(root.path().size());
      const std::size_t timings = path.rfind("/timings/");
      if (timings != std::string::npos &&
          hdf5::is_phase(path.substr(path.find('/', timings + 1) + 1)) &&
          is_result(root.at(path.substr(0, timings)))) {
        groups.insert(path.substr(0, timings));
      } else {
        datasets.emplace(std::move(path), std::move(dataset));
      }
    }
  }
};

void compare_attributes(const Hdf5Object& expected, const Hdf5Object& got,
                        const CompareOptions& options, Comparison& comparison) {
  Attributes ours = read_attributes(expected);
  Attributes theirs = read_attributes(got);
  if (!is_result(expected)) {
    // A reference that another program wrote need not state gpudist's parameters.
    std::erase_if(ours, [&](const auto& entry) { return !theirs.contains(entry.first); });
    std::erase_if(theirs, [&](const auto& entry) { return !ours.contains(entry.first); });
  } else if (options.ignore_extra) {
    const Attributes deciding = read_parameters(got);
    std::erase_if(theirs, [&](const auto& entry) {
      return !ours.contains(entry.first) && !deciding.contains(entry.first);
    });
  }
  for (const std::string& name : differing_parameters(ours, theirs)) {
    comparison.differences.push_back(
        concat("attribute ", name, expected.path().empty() ? "" : " of ", expected.path(), ": ",
               expected_and_got(parameter_text(ours, name), parameter_text(theirs, name))));
  }
}

/// "[3, 1]" for the value that is stored at `place`.
std::string subscripts_of(Index place, const DatasetInfo& info) {
  std::vector<std::string> subscripts;
  for (Shape shape = info.stored_shape(); !shape.empty(); shape.pop_back()) {
    subscripts.push_back(std::to_string(place % shape.back()));
    place /= shape.back();
  }
  if (!info.is_column_major) std::ranges::reverse(subscripts);
  return concat('[', join(subscripts, ", "), ']');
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

/// The `values` values of `part` start at `place`. With `has_poses`, they are whole rows.
void tally_block(const DatasetReader& expected, const DatasetReader& got, const Slab& part,
                 Index place, Index values, bool has_poses, Tally& tally) {
  const std::optional<ScalarType> expected_type = expected.info().type;
  const std::optional<ScalarType> got_type = got.info().type;
  if (!expected_type || !got_type) {
    const std::vector<std::string> first = expected.read_strings(part);
    const std::vector<std::string> second = got.read_strings(part);
    for (Index index = 0; index < values; ++index)
      tally.add_text(place + index, first[index], second[index]);
    return;
  }
  std::vector<std::uint8_t> first(values * bytes_of(*expected_type));
  std::vector<std::uint8_t> second(values * bytes_of(*got_type));
  expected.read_numbers(part, first.data());
  got.read_numbers(part, second.data());
  if (expected_type == got_type && first == second) return tally.add_equal(values);
  const Index width = has_poses ? part.count[1] : 1;
  std::array<ExactNumber, 7> ours{};
  std::array<ExactNumber, 7> theirs{};
  for (Index row = 0; row < values; row += width) {
    for (Index i = 0; i < width; ++i) {
      ours.at(i) = value_at(*expected_type, first.data(), row + i);
      theirs.at(i) = value_at(*got_type, second.data(), row + i);
    }
    if (has_poses) align_rotation(ours, std::span(theirs).first(width == 3 ? 1 : 4));
    for (Index i = 0; i < width; ++i) tally.add_number(place + row + i, ours.at(i), theirs.at(i));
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
  const std::string name = expected.path().substr(expected.path().rfind('/') + 1);
  const bool are_floats = first.type && is_float(*first.type) && is_float(*second.type);
  const bool is_index = kind_of_dataset(name) == Field::kIndex;
  const bool has_poses = name == "pose" && are_floats && !first.is_column_major &&
                         first.shape.size() == 2 && (first.shape[1] == 3 || first.shape[1] == 7);
  Tally tally(options, !are_floats || is_index);
  Index place = 0;
  for_each_block({Shape(first.shape.size(), 0), first.stored_shape()}, 0,
                 [&](const Slab& part, Index values) {
                   tally_block(expected_reader, got_reader, part, place, values, has_poses, tally);
                   place += values;
                 });
  if (!tally.differs()) return;
  comparison.differences.push_back(
      tally.text(expected.path(), subscripts_of(tally.first_place(), first)));
}

}  // namespace

Comparison compare(const Hdf5Object& expected, const Hdf5Object& got,
                   const CompareOptions& options) {
  const Contents ours(expected);
  const Contents theirs(got);
  const std::map<std::string, Hdf5Object>& wanted = ours.datasets;
  const std::map<std::string, Hdf5Object>& found = theirs.datasets;
  if (wanted.empty()) {
    throw InputError(expected.name(),
                     " is empty: it holds no datasets; check the step that wrote it");
  }
  Comparison comparison{"dataset", std::ssize(wanted)};
  for (const std::string& path : ours.groups) {
    if (const std::optional<Hdf5Object> group = got.find(path)) {
      compare_attributes(expected.at(path), *group, options, comparison);
    }
  }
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
