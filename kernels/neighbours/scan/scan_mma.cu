// The warp scan with the tensor-core instructions of sm_80 and later.

#include "kernels/neighbours/scan/warp_scan.cuh"

namespace gpudist::cuda::scan {

ScanKernel mma_scan(Code code) {
  if (code == Code::bits) return warp_scan<Code::bits>();
  return code == Code::bytes ? warp_scan<Code::bytes>() : warp_scan<Code::halves>();
}

}  // namespace gpudist::cuda::scan
