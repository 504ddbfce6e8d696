#pragma once

#include <mutex>

namespace gpudist::io::hdf5 {

/// While it lives, HDF5 prints no errors for the calling thread; then the host program's handler is
/// back. Every public call that may use HDF5 has one.
class Quiet {
 public:
  Quiet();
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;
  ~Quiet();

 private:
  void (*handler_)() = nullptr;
  void* data_ = nullptr;
};

/// HDF5 may be built without thread safety, so a job's threads take turns.
std::recursive_mutex& turns();
inline std::unique_lock<std::recursive_mutex> take_turn() { return std::unique_lock(turns()); }

/// Both, for code that the driver's threads run.
struct Call {
  std::unique_lock<std::recursive_mutex> turn = take_turn();
  Quiet quiet;
};

}  // namespace gpudist::io::hdf5
