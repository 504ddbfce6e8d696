#include "kernels/neighbours/scan/packer.hpp"

#include <algorithm>

#include "gpudist/core/error.hpp"

namespace gpudist::cuda::scan {
namespace {

int steps_for(const DescriptorFormat& format, Code code) {
  const bool spreads = format.metric == Metric::hamming && code == Code::bytes;
  return static_cast<int>(divide_up(format.columns * (spreads ? 8 : bytes_of(code)), kStepBytes));
}

}  // namespace

Kernel choose_kernel(const Device& device, const Options& options) {
  if (!options.kernel) {
    return *std::ranges::find_if(kKernels, [&](Kernel kernel) { return device.has(kernel); });
  }
  if (device.has(*options.kernel) && options.kernel != Kernel::popcount) return *options.kernel;
  throw SystemError("the ", device.name, " cannot run this job with the ", name(*options.kernel),
                    " kernel");
}

ScanKernel describe(Kernel kernel, Code code, int steps) {
  if (kernel == Kernel::wgmma)
    return steps <= kMostNarrowSteps ? narrow_wgmma_scan(code) : wide_wgmma_scan(code);
  return kernel == Kernel::mma ? mma_scan(code) : mma75_scan(code);
}

Code fastest_code(const Device& device, Kernel kernel, const DescriptorFormat& format) {
  if (format.metric == Metric::hamming) {
    // GPUs after Hopper only emulate 1-bit products.
    return kernel == Kernel::mma75 || device.capability > 90 ? Code::bytes : Code::bits;
  }
  // In few columns a scan's time goes to selecting, and neighbours are closer than bytes can tell.
  const bool is_narrow = format.columns <= kStepBytes && is_float(format.type);
  return is_narrow || format.columns > kMostByteColumns ? Code::halves : Code::bytes;
}

Index packed_bytes_per_row(const DescriptorFormat& format) {
  const Code code = Frame::is_rounded(format) ? Code::halves : Code::bytes;
  return Index{steps_for(format, code)} * kStepBytes + 5 + kBytesOf<RowTerms>;
}

PackedRows PackedBuffer::reserve(const DescriptorFormat& format, Code code, Index positions,
                                 Extras extras) {
  const int steps = steps_for(format, code);
  positions = round_up(positions, kTileRows);
  return {steps,
          codes_.reserve<std::uint8_t>(positions * steps * kStepBytes),
          biases_.reserve<int>(positions),
          extras == kAll ? plain_.reserve<std::uint8_t>(positions * steps * kStepBytes) : nullptr,
          extras >= kTerms ? terms_.reserve<RowTerms>(positions) : nullptr,
          extras == kAll ? slacks_.reserve<float>(positions / kStripRows) : nullptr};
}

void DeviceFrame::reserve(const DescriptorFormat& format) {
  arrays_.reserve<double>(2 * format.columns);
}

void DeviceFrame::fit(const Ranking& ranking, Code code, DescriptorRows rows, Frame::Use use,
                      const Stream& stream) {
  const Index count =
      Frame::is_rounded(ranking.format) ? std::min(rows.rows, Frame::kSampleRows) : 0;
  std::vector<std::uint8_t> sample(count * rows.columns);
  if (count > 0) {
    const Index pitch = std::min(rows.rows / count, kGiB / rows.columns) * rows.columns;
    check(cudaMemcpy2DAsync(sample.data(), rows.columns, rows.data, pitch, rows.columns, count,
                            cudaMemcpyDefault, stream.get()),
          "copy from the GPU");
    stream.wait();
  }
  const Frame frame(ranking, code, {sample.data(), count, rows.columns}, use);
  coding_ = frame.coding();
  auto* next = arrays_.reserve<double>(2 * coding_.columns);
  for (const double** array : {&coding_.centre, &coding_.root_weights}) {
    if (*array == nullptr) continue;
    stream.copy(next, std::exchange(*array, next), coding_.columns);
    next += coding_.columns;
  }
}

}  // namespace gpudist::cuda::scan
