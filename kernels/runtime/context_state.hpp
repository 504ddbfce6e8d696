#pragma once

#include "core/keeper.hpp"
#include "gpudist/context.hpp"
#include "kernels/runtime/resources.hpp"

namespace gpudist::cuda {

struct Context::State {
  Device device;
  void* primary = nullptr;  ///< a CUcontext
  Stream stream;
  Keeper buffers;

  template <class T>
  T& keep() {
    return buffers.keep<T>();
  }
};

}  // namespace gpudist::cuda
