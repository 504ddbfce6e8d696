#pragma once

#include <map>
#include <memory>
#include <typeindex>

namespace gpudist {

/// Keeps one object of each type between calls: each user names a struct of its own.
class Keeper {
 public:
  template <class T>
  T& keep() {
    std::shared_ptr<void>& object = kept_[typeid(T)];
    if (!object) object = std::make_shared<T>();
    return *static_cast<T*>(object.get());
  }

 private:
  std::map<std::type_index, std::shared_ptr<void>> kept_;
};

}  // namespace gpudist
