#include <algorithm>
#include <stdexcept>

#include "data.hpp"
#include "gpudist/cpu/hamming.hpp"
#include "gpudist/cuda/hamming.hpp"
#include "jobs.hpp"
#include "reference/bit_sets.hpp"
#include "support/device_copy.hpp"

namespace gpudist::bench {
namespace {

test::BitSet uniform_bits(Index rows, Index bytes, unsigned seed) {
  test::BitSet set{rows, bytes};
  fill_random(std::span(set.bytes), seed,
              [](auto& random) { return static_cast<std::uint8_t>(random()); });
  return set;
}

}  // namespace

void time_match2nn(const Arguments& arguments) {
  const Index bytes = arguments.number("bytes");
  const auto query = uniform_bits(arguments.number("queries"), bytes, 1);
  const auto train = uniform_bits(arguments.number("rows"), bytes, 2);
  HammingSearch search{{query.bytes.data(), query.rows, bytes},
                       {train.bytes.data(), train.rows, bytes}};
  std::vector<TwoNearest> found(query.rows);

  if (!arguments.on_gpu()) {
    report_median([&] { return cpu::solve(search, found, arguments.cpu_options()); });
  } else {
#if GPUDIST_HAS_CUDA
    cuda::Context context;
    const test::DeviceCopy query_bytes(query.bytes);
    const test::DeviceCopy train_bytes(train.bytes);
    const test::DeviceCopy result(found);
    search.query.data = query_bytes.data();
    search.train.data = train_bytes.data();
    report_median(
        [&] { return cuda::solve(context, search, result.span(), arguments.gpu_options()); });
    found = result.download();
#endif
  }

  const Index checks = std::clamp<Index>(300 * kMiB / search.train.size(), 2, 100);
  parallel_for(checks, usable_cpus(), [&](Index check) {
    const Index row = (query.rows - 1) * check / (checks - 1);
    const auto& [index, distance] = found[row];
    if (naive_answer(query, row, train) !=
        test::Answer{index[0], index[1], distance[0], distance[1]}) {
      throw std::runtime_error("wrong neighbours for query " + std::to_string(row));
    }
  });
}

}  // namespace gpudist::bench
