#pragma once

#include "kernels/neighbours/scan/scan.hpp"
#include "kernels/runtime/context_state.hpp"

namespace gpudist::cuda::scan {

/// The kernel that the options force, or else the fastest. Throws if a forced one cannot run.
Kernel choose_kernel(const Device& device, const Options& options);

ScanKernel describe(Kernel kernel, Code code, int steps);

/// The fastest code that this kernel has for such rows.
Code fastest_code(const Device& device, Kernel kernel, const DescriptorFormat& format);

/// The device memory that packing one row takes at most, and half of that with all extras.
Index packed_bytes_per_row(const DescriptorFormat& format);

/// The memory of PackedRows.
class PackedBuffer {
 public:
  enum Extras { kNone, kTerms, kAll };
  PackedRows reserve(const DescriptorFormat& format, Code code, Index positions, Extras extras);

 private:
  Buffer codes_, biases_, plain_, terms_, slacks_;
};

/// A Frame on the device.
class DeviceFrame {
 public:
  /// Takes the memory that fit() needs.
  void reserve(const DescriptorFormat& format);
  /// Waits for a sample of `rows`, which are on the device. The rest is as for a Frame.
  void fit(const Ranking& ranking, Code code, DescriptorRows rows, Frame::Use use,
           const Stream& stream);

  const Coding& coding() const { return coding_; }

 private:
  Coding coding_;
  Buffer arrays_;
};

}  // namespace gpudist::cuda::scan
