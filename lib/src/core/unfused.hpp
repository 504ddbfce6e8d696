#pragma once

#include "gpudist/core/types.hpp"

// Arithmetic that no compiler merges into a fused multiply-add, so that every processor rounds it
// alike. Division and square roots need no such care.

namespace gpudist {

GPUDIST_HOST_DEVICE inline double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  double product = a * b;
  // The empty statement hides where the value came from.
#ifdef __x86_64__
  asm("" : "+x"(product));
#else
  asm("" : "+g"(product));
#endif
  return product;
#endif
}

GPUDIST_HOST_DEVICE inline double unfused_sum(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dadd_rn(a, b);
#else
  return a + b;
#endif
}

}  // namespace gpudist
