#pragma once

#include <map>
#include <memory>
#include <typeindex>

#include "gpudist/context.hpp"
#include "kernels/runtime/resources.hpp"

namespace gpudist::cuda {

struct Context::State {
  Device device;
  void* primary = nullptr;  ///< a CUcontext
  Stream stream;
  std::map<std::type_index, std::shared_ptr<void>> kept;

  /// The one object of a type that this context keeps: each job names a struct of its buffers.
  template <class T>
  T& keep() {
    std::shared_ptr<void>& object = kept[typeid(T)];
    if (!object) object = std::make_shared<T>();
    return *static_cast<T*>(object.get());
  }
};

}  // namespace gpudist::cuda
