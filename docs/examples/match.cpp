// What `gpudist match2nn --in FILE` does for binary descriptors that fit in memory.

#include <iostream>
#include <vector>

#include "gpudist/core/error.hpp"
#include "gpudist/cpu/hamming.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "gpudist/io/matrices/descriptors.hpp"

namespace {

std::vector<std::uint8_t> read_all(const gpudist::RowSource& source) {
  std::vector<std::uint8_t> bytes(source.rows * source.row_bytes);
  source.read(0, source.rows, bytes.data());
  return bytes;
}

gpudist::Timings solve(const gpudist::HammingSearch& search,
                       std::span<gpudist::TwoNearest> nearest) {
  if constexpr (gpudist::cuda::kBuilt) {
    try {
      gpudist::cuda::Context gpu;
      return gpudist::cuda::solve(gpu, search, nearest);
    } catch (const gpudist::SystemError& error) {
      std::cerr << "using the CPU: " << error.what() << '\n';
    }
  }
  return gpudist::cpu::solve(search, nearest);
}

}  // namespace

int main(int argc, char** argv) try {
  namespace io = gpudist::io;
  if (argc != 2) throw gpudist::InputError("expected an HDF5 file with datasets query and train");
  const io::PackedBits sets =
      io::as_packed_bits(io::open_descriptors({.in = io::Source::parse(argv[1])}));
  const std::vector<std::uint8_t> query = read_all(sets.query);
  const std::vector<std::uint8_t> train = read_all(sets.train);

  std::vector<gpudist::TwoNearest> nearest(sets.query.rows);
  const gpudist::Timings timings = solve({{query.data(), sets.query.rows, sets.query.row_bytes},
                                          {train.data(), sets.train.rows, sets.train.row_bytes}},
                                         nearest);

  std::cout << "query,train,distance,second_distance\n";
  for (std::size_t row = 0; row < nearest.size(); ++row) {
    const auto& [index, distance] = nearest[row];
    std::cout << row << ',' << index[0] << ',' << distance[0] << ',' << distance[1] << '\n';
  }
  std::cerr << timings.total << " s on " << timings.device << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
