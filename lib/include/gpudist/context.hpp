#pragma once

// Where jobs run.

#include <memory>

#include "gpudist/core/types.hpp"

namespace gpudist::cpu {

/// Every CPU kernel is compiled once for each of these.
enum class InstructionSet { avx512_vpopcntdq, avx512, avx2, portable };

/// Fastest first.
inline constexpr std::array kInstructionSets{InstructionSet::avx512_vpopcntdq,
                                             InstructionSet::avx512, InstructionSet::avx2,
                                             InstructionSet::portable};

std::string_view name(InstructionSet set);
bool is_supported(InstructionSet set);
InstructionSet best_instruction_set();

/// How to run a job. None of these changes a neighbour or its distance.
struct Options {
  int threads = usable_cpus();
  InstructionSet instruction_set = best_instruction_set();
  Index scratch_bytes = kGiB;  ///< a cap on all threads' scratch memory together
  Progress progress;
};

/// Throws unless the options can be honoured on this CPU.
void validate(const Options& options);

/// Records the device and the kernel that these options stand for.
void describe(const Options& options, Timings& timings);

}  // namespace gpudist::cpu

namespace gpudist::cuda {

/// False in a build without nvcc, where nothing in this namespace is defined: call it only under
/// `if constexpr (cuda::kBuilt)`.
inline constexpr bool kBuilt = GPUDIST_HAS_CUDA;

/// The instructions that a search computes its products with.
enum class Kernel {
  wgmma,    ///< Hopper's asynchronous tensor cores
  mma,      ///< the tensor cores of sm_80 and later
  mma75,    ///< the tensor cores of any GPU
  popcount  ///< any GPU; only for two neighbours by Hamming distance
};

inline constexpr std::array kKernels{Kernel::wgmma, Kernel::mma, Kernel::mma75, Kernel::popcount};

constexpr std::string_view name(Kernel kernel) {
  constexpr std::array kNames{"wgmma", "mma", "mma75", "popcount"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

struct Device {
  int ordinal = 0;
  std::string name;
  int capability = 0;  ///< 90 for compute capability 9.0
  int multiprocessors = 0;
  Index memory = 0;
  double float64_rate = 0;  ///< its peak, in operations a second; a multiply-add is one

  bool has(Kernel kernel) const {
    return kernel == Kernel::wgmma ? capability == 90 : kernel != Kernel::mma || capability >= 80;
  }
};

/// The number of GPUs, at least 1. Throws SystemError, saying why, if there is none to use.
int device_count();

Device describe_device(int ordinal);

/// One GPU, with the buffers that calls on it keep between them. One thread may use it at a time.
///
/// Calls wait for earlier work on CUDA's default stream, return when their results are ready, and
/// leave the calling thread's current GPU as it was.
class Context {
 public:
  /// Throws SystemError if that GPU cannot be used.
  explicit Context(int ordinal = 0);

  const Device& device() const;
  Index free_memory() const;

  /// For the back end's own use. This GPU is the calling thread's current one while the result
  /// lives.
  struct State;
  [[nodiscard]] std::shared_ptr<State> activate() const;

 private:
  std::shared_ptr<State> state_;
};

/// How to run a job. None of these changes a result.
struct Options {
  std::optional<Kernel> kernel;  ///< empty for the fastest that suits the GPU and the job
  Index scratch_bytes = kGiB;    ///< a cap on partial results and repacked rows
  Progress progress;
  int threads = usable_cpus();  ///< for the host's share of the work
};

}  // namespace gpudist::cuda

namespace gpudist {

enum class LogLevel { detail, info, warning };

/// How solve() runs a job. On one back end, nothing here changes a bit of a result. One thread may
/// use a context at a time.
struct Context {
  /// `automatic` takes whichever should end sooner, and the CPU if no GPU can be used.
  enum class Device { automatic, cpu, cuda };

  Device device = Device::automatic;
  int ordinal = 0;  ///< of the GPU
  int threads = usable_cpus();
  /// For the host and for the GPU each; larger jobs run in tiles. The default is half of the
  /// memory.
  std::optional<Index> memory_limit;
  /// Either forces a code path, and so its device.
  std::optional<cpu::InstructionSet> instruction_set;
  std::optional<cuda::Kernel> kernel;

  /// Hears the share of the work that is done, and nothing before text goes to standard output or
  /// to `log`. It may throw, to stop the job.
  std::function<void(std::optional<double> share)> progress;
  /// Called very often on the calling thread, also while no progress is made. It too may throw.
  std::function<void()> heartbeat;
  std::function<void(LogLevel, const std::string& message)> log;
  LogLevel log_level = LogLevel::detail;  ///< the least that it hears

  /// Opened by the first job that needs it, and kept with its buffers for the next.
  std::optional<cuda::Context> gpu;
};

/// Lets a forked child of this process run jobs on the CPU, whatever the parent has run. A program
/// that forks calls it once. Each fork then ends the forking thread's idle OpenMP threads.
/// Other threads' jobs must be in a heartbeat at that moment.
void allow_forking();

/// A line for each back end: what it has, or why it does not work here.
std::vector<std::string> describe_back_ends();

}  // namespace gpudist
