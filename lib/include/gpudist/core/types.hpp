#pragma once

// The vocabulary that every other header shares.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Marks the scalar rules that the CPU and the CUDA back end both compile.
#ifdef __CUDACC__
#define GPUDIST_HOST_DEVICE __host__ __device__
#else
#define GPUDIST_HOST_DEVICE
#endif

namespace gpudist {
namespace cuda {
class Context;
}

// CMakeLists.txt reads the project's version from this line.
inline constexpr const char* kVersion = "0.1.0";
/// The `format_version` attribute of HDF5 results.
inline constexpr int kFormatVersion = 1;

/// Every row number, count and size in bytes, so that no product of two of them overflows.
using Index = std::int64_t;
/// An array's length along each axis; a scalar has no axes.
using Shape = std::vector<Index>;

inline constexpr Index kKiB = Index{1} << 10;
inline constexpr Index kMiB = Index{1} << 20;
inline constexpr Index kGiB = Index{1} << 30;

template <class T>
inline constexpr Index kBytesOf = static_cast<Index>(sizeof(T));

GPUDIST_HOST_DEVICE constexpr Index divide_up(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

GPUDIST_HOST_DEVICE constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

/// The type of a stored number. In memory it has this machine's byte order, and a boolean is one
/// byte, 0 or 1.
enum class ScalarType {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  bfloat16
};

constexpr std::string_view name(ScalarType type) {
  constexpr std::array kNames{"bool",    "int8",    "uint8",   "int16",  "uint16",
                              "int32",   "uint32",  "int64",   "uint64", "float16",
                              "float32", "float64", "bfloat16"};
  return kNames.at(static_cast<std::size_t>(type));
}

constexpr Index bytes_of(ScalarType type) {
  constexpr std::array kBytes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
  return kBytes.at(static_cast<std::size_t>(type));
}

constexpr bool is_float(ScalarType type) { return type >= ScalarType::float16; }

/// A dense row-major matrix that someone else owns, in host or in device memory.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;

  GPUDIST_HOST_DEVICE T* row(Index index) const { return data + index * columns; }
  GPUDIST_HOST_DEVICE Index size() const { return rows * columns; }
  GPUDIST_HOST_DEVICE MatrixView slice(Index first, Index count) const {
    return {row(first), count, columns};
  }
};

/// Rows of equal size that can be fetched a block at a time, so that they need not fit in memory.
struct RowSource {
  /// Fills `out`, in host memory, with rows `first` to `first + count - 1`.
  using Read = std::function<void(Index first, Index count, std::uint8_t* out)>;

  Index rows = 0;
  Index row_bytes = 0;
  Read read;
  bool is_concurrent = false;          ///< whether several threads may read at once
  const std::uint8_t* data = nullptr;  ///< set if the rows lie in memory just as they are read
  const cuda::Context* gpu = nullptr;  ///< set if that memory is this GPU's

  /// Other rows, which `reader` makes from these without keeping any state.
  RowSource derived(Index count, Index bytes, Read reader) const {
    return {count, bytes, std::move(reader), is_concurrent};
  }
};

/// Consecutive items of a job: queries, pairs or poses.
struct Range {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
};

/// Part `index`, from 0, of a job that is cut into `count`. The parts are consecutive ranges that
/// cover every item once; some are empty if there are more parts than items.
struct Shard {
  int index = 0;
  int count = 1;

  /// Of items that are all equally much work.
  Range of(Index items) const;

  /// `work_before(i)` is the work in the first i items. No part has more than its even share of
  /// the work plus the largest item's.
  Range of(Index items, const std::function<double(Index)>& work_before) const;
};

/// A number from 0 to 1, held exactly as it was typed; no double equals 0.55.
struct UnitDecimal {
  static constexpr int kPlaces = 18;
  static constexpr std::int64_t kOne = 1'000'000'000'000'000'000;

  std::int64_t units = 0;  ///< the value times kOne

  constexpr UnitDecimal() = default;
  /// The shortest decimal that rounds to `value`. Throws InputError if parse() would refuse it.
  UnitDecimal(double value);  // NOLINT(google-explicit-constructor)
  static constexpr UnitDecimal of_units(std::int64_t count) {
    UnitDecimal decimal;
    decimal.units = count;
    return decimal;
  }
  /// Reads "0.8", ".8" or "8e-1". Empty for other text, other values and more than kPlaces places.
  static std::optional<UnitDecimal> parse(std::string_view text);

  /// The nearest double.
  double value() const;
};

/// Where and how long a job ran, in seconds. Phases overlap, so they need not add up to `total`.
struct Timings {
  std::string device;
  std::string kernel;
  double read = 0;
  double setup = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;
  double write = 0;
  double total = 0;

  std::array<std::pair<const char*, double>, 7> phases() const {
    return {{{"read", read},
             {"setup", setup},
             {"upload", upload},
             {"compute", compute},
             {"download", download},
             {"write", write},
             {"total", total}}};
  }
};

/// Told how many more pairs are done. It may be empty, and is never called from two threads at
/// once.
using Progress = std::function<void(double pairs)>;

/// The CPUs that this process may use, after its affinity, its cgroups and OMP_THREAD_LIMIT.
int usable_cpus();

/// The bytes of memory that this process may use, after its cgroups' limits.
Index usable_memory();

}  // namespace gpudist
