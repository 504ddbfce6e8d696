#include "gpudist/io/results/stored_results.hpp"

#include <string_view>

#include "gpudist/io/input_policy.hpp"

namespace gpudist::io {
namespace {

std::vector<Hdf5Object> without_results(const Hdf5Object& group, std::vector<Hdf5Object> datasets) {
  for (const std::string& result : result_paths(datasets)) {
    if (result.size() <= group.path().size()) continue;
    std::erase_if(datasets, [prefix = result + "/"](const Hdf5Object& dataset) {
      return dataset.path().starts_with(prefix);
    });
  }
  return datasets;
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

std::vector<Hdf5Object> input_datasets(const Hdf5Object& group) {
  return without_results(group, group.datasets());
}

DatasetSearch search_datasets(const Hdf5Object& group) {
  DatasetSearch search;
  search.datasets = without_results(group, group.datasets(search.external));
  if (!search.datasets.empty() && !search.external.empty()) {
    input_policy().warn(external_text(group, search.external));
  }
  return search;
}

}  // namespace gpudist::io
