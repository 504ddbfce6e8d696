#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include "gpudist/core/types.hpp"
#include "core/parallel.hpp"

namespace gpudist::bench {

/// The values in a file that NumPy's `tofile` wrote.
template <class T>
std::vector<T> read_raw(const std::filesystem::path& path) {
  std::vector<T> values(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(values.data()), std::ssize(values) * kBytesOf<T>)) {
    throw std::runtime_error("could not read " + path.string());
  }
  return values;
}

/// Sets each value to `draw(generator)`, on all threads.
template <class T, class Draw>
void fill_random(std::span<T> values, unsigned seed, Draw draw) {
  parallel_for(divide_up(std::ssize(values), kMiB), usable_cpus(), [&](Index part) {
    std::seed_seq seeds{seed, static_cast<unsigned>(part)};
    std::mt19937 random(seeds);
    const auto rest = values.subspan(part * kMiB);
    std::generate_n(rest.begin(), std::min(std::ssize(rest), kMiB), [&] { return draw(random); });
  });
}

}  // namespace gpudist::bench
