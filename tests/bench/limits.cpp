#include "limits.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>

#include "gpudist/context.hpp"
#include "gpudist/core/error.hpp"

#if GPUDIST_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace gpudist::bench {
namespace {

#ifdef __x86_64__
// Twelve independent instructions, enough to fill every port.
#define GPUDIST_TWELVE(instruction, registers)                                                     \
  asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction " %%" registers "14, %%" registers \
               "15, %%" registers "\\n\n.endr" ::                                                  \
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",       \
                     "xmm9", "xmm10", "xmm11")

/// The best of a few runs, in instructions a second.
template <class Twelve>
double instruction_rate(Twelve twelve) {
  constexpr int kRounds = 5'000'000;
  double best = 0;
  for (int run = 0; run < 5; ++run) {
    asm volatile("vzeroall" ::: "memory");
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < kRounds; ++round) twelve();
    asm volatile("vzeroupper");
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 12.0 * kRounds / seconds.count());
  }
  return best;
}
#endif

void report_core() {
#ifdef __x86_64__
  const bool wide = is_supported(cpu::InstructionSet::avx512);
  if (!wide && !is_supported(cpu::InstructionSet::avx2)) return;
  const double logic = wide ? instruction_rate([] { GPUDIST_TWELVE("vpxorq", "zmm"); })
                            : instruction_rate([] { GPUDIST_TWELVE("vpxor", "ymm"); });
  const double fma = wide ? instruction_rate([] { GPUDIST_TWELVE("vfmadd231pd", "zmm"); })
                          : instruction_rate([] { GPUDIST_TWELVE("vfmadd231pd", "ymm"); });
  std::cout << R"(, "core": {"vector_bits": )" << (wide ? 512 : 256) << R"(, "logic_rate": )"
            << logic << R"(, "fma_rate": )" << fma << "}";
#endif
}

void report_gpu() {
#if GPUDIST_HAS_CUDA
  const cuda::Device device = cuda::describe_device(0);
  const auto attribute = [](cudaDeviceAttr which) {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, 0);
    return static_cast<double>(value);
  };
  std::cout << R"(, "gpu": {"name": ")" << device.name << R"(", "capability": )"
            << device.capability << R"(, "cycles": )"
            << device.multiprocessors * 1e3 * attribute(cudaDevAttrClockRate)
            << R"(, "bandwidth": )"
            << 2e3 * attribute(cudaDevAttrMemoryClockRate) *
                   attribute(cudaDevAttrGlobalMemoryBusWidth) / 8
            << "}";
#endif
}

}  // namespace

void report_limits() {
  std::cout << R"({"threads": )" << usable_cpus();
  report_core();
  try {
    report_gpu();
  } catch (const SystemError& error) {
    std::cerr << "SKIPPED the GPU benchmarks: " << error.what() << '\n';
  }
  std::cout << "}\n";
}

}  // namespace gpudist::bench
