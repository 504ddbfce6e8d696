// The warp scan with the smaller tensor-core instructions of sm_75, which later GPUs have too.

#include "kernels/neighbours/scan/warp_scan.cuh"

namespace gpudist::cuda::scan {

ScanKernel mma75_scan(Code code) {
  return code == Code::bytes ? warp_scan<Code::bytes>() : warp_scan<Code::halves>();
}

}  // namespace gpudist::cuda::scan
