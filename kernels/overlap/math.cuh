#pragma once

// The arithmetic that terms_inl.hpp asks for, on the GPU's fastest instructions.

#include <numbers>

#include "kernels/device/warp.cuh"

namespace gpudist::cuda {

/// Lives in shared memory; all threads of the block call `prepare` first.
template <class Scalar, int kCopies>
class Math;

template <int kCopies>
class Math<float, kCopies> {
 public:
  using Real = float;

  __device__ void prepare() {}
  __device__ static float constant(double value) { return static_cast<float>(value); }
  __device__ static float larger(float x, float y) { return fmaxf(x, y); }
  __device__ static float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
  __device__ static float reciprocal_root(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
  __device__ static float add_term(float sum, float x, float y, float weight) {
    float power = -x * y;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
    return sum + power * weight;
  }
};

/// 2^x is a table's 2^(k / 256) times a cubic in the rest, good to 3e-14. The table has kCopies
/// copies side by side; with 16, no two lanes of a load share a bank.
template <int kCopies>
class Math<double, kCopies> {
 public:
  using Real = double;

  __device__ void prepare() {
    for (int step = threadIdx.x; step < kSteps; step += blockDim.x) {
      const double power = exp2(static_cast<double>(step) / kSteps);
      // add_term adds all of k to the high word, so take its fraction and the bias off beforehand.
      const int high = __double2hiint(power) - __double2hiint(1.0) - (step << kStepShift);
      const int2 entry{__double2loint(power), high};
      for (int copy = 0; copy < kCopies; ++copy) table_[step][(copy + step) % kCopies] = entry;
    }
    __syncthreads();
  }

  __device__ static double constant(double value) { return value; }
  __device__ static double larger(double x, double y) { return x > y ? x : y; }

  // Both start from 20 bits, and triple them in one step.
  __device__ static double reciprocal(double x) {
    double estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
    const double error = fma(-x, estimate, 1.0);
    return fma(estimate, fma(error, error, error), estimate);
  }
  __device__ static double reciprocal_root(double x) {
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
    const double error = fma(-x, estimate * estimate, 1.0);
    return fma(estimate * error, fma(error, 0.375, 0.5), estimate);
  }

  __device__ double add_term(double sum, double x, double y, double weight) const {
    constexpr double kLn2 = std::numbers::ln2;
    constexpr double kHalfStep = kLn2 / kSteps / 2;
    // The quadratic coefficient absorbs most of the missing quartic term.
    constexpr double kQuadratic = kLn2 * kLn2 * (0.5 + 0.8284 * kHalfStep * kHalfStep / 24);
    constexpr double kCubic = kLn2 * kLn2 * kLn2 / 6;
    // Adding this rounds to a multiple of 1 / 256, and leaves k, with the exponent's bias, in the
    // low word. On underflow it borrows from the high word, and k = 0 then makes the power 0.
    constexpr double kRounder = 0x1.8p52 / kSteps + 1023;

    const double rounded = fma(-x, y, kRounder);
    const double rest = fma(-x, y, kRounder - rounded);
    const int k = __double2hiint(rounded) < __double2hiint(kRounder) ? 0 : __double2loint(rounded);
    const int2 entry = entry_of(k);
    const double power = __hiloint2double(entry.y + (k << kStepShift), entry.x);
    const double cubic = fma(rest, fma(rest, fma(rest, kCubic, kQuadratic), kLn2), 1.0);
    return fma(power * weight, cubic, sum);
  }

 private:
  static constexpr int kSteps = 256;
  static constexpr int kStepShift = 20 - 8;

  /// table_[k % kSteps][lane % kCopies], in two integer instructions where the compiler takes four.
  __device__ int2 entry_of(int k) const {
    const unsigned column = shared_address(&table_[0][threadIdx.x % kCopies]);
    int2 entry;
    asm("{\n"
        ".reg .b32 address;\n"
        "prmt.b32 address, %2, 0, 0x4440;\n"
        "mad.lo.u32 address, address, %4, %3;\n"
        "ld.shared.v2.b32 {%0, %1}, [address];\n"
        "}"
        : "=r"(entry.x), "=r"(entry.y)
        : "r"(k), "r"(column), "n"(sizeof(table_[0])));
    return entry;
  }

  int2 table_[kSteps][kCopies];
};

}  // namespace gpudist::cuda
