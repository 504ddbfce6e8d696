#include "io/results/stored_results.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include "io/hdf5/hdf5_dataset.hpp"
#include "io/results/hdf5_result_group.hpp"

namespace gpudist::io {
namespace {

bool is_table(const Hdf5Object& dataset) {
  const DatasetInfo info = describe(dataset);
  return info.type_name == "compound" ||
         std::ranges::count_if(info.shape, [](Index length) { return length > 1; }) > 1;
}

void erase_below(const std::set<std::string>& members, std::vector<Hdf5Object>& datasets) {
  std::erase_if(datasets, [&](const Hdf5Object& dataset) {
    for (std::string path = dataset.path(); !path.empty(); path.resize(path.rfind('/'))) {
      if (members.contains(path)) return true;
    }
    return false;
  });
}

}  // namespace

std::vector<std::string> result_paths(const std::vector<Hdf5Object>& datasets) {
  constexpr std::string_view kMark = "/timings/total";
  std::vector<std::string> paths;
  for (const Hdf5Object& dataset : datasets) {
    const std::string& path = dataset.path();
    if (path.ends_with(kMark)) paths.push_back(path.substr(0, path.size() - kMark.size()));
  }
  return paths;
}

std::vector<Hdf5Object> without_results(const Hdf5Object& group, std::vector<Hdf5Object> datasets) {
  std::set<std::string> below;
  std::set<std::string> own;
  for (const std::string& path : result_paths(datasets)) {
    if (path.size() < group.path().size()) continue;
    const Hdf5Object result = group.at(path.substr(group.path().size()));
    for (const std::string& member : hdf5::earlier_result(result.open().id()).members) {
      (path == group.path() ? own : below).insert(concat(path, '/', member));
    }
  }
  erase_below(below, datasets);
  if (own.empty()) return datasets;
  std::vector<Hdf5Object> others = datasets;
  erase_below(own, others);
  return std::ranges::any_of(others, is_table) ? others : datasets;
}

std::vector<Hdf5Object> input_datasets(const Hdf5Object& group) {
  return without_results(group, group.datasets());
}

std::vector<Hdf5Object> search_datasets(const Hdf5Object& group) {
  std::vector<std::string> external;
  std::vector<Hdf5Object> datasets = group.datasets(external);
  if (!external.empty()) return {};
  return without_results(group, std::move(datasets));
}

}  // namespace gpudist::io
