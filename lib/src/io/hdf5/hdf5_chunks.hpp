#pragma once

// Private to io/. HDF5 inflates chunks on one thread, so it only fetches them here.

#include <map>

#include "core/uninitialised.hpp"
#include "io/hdf5/hdf5_dataset.hpp"
#include "io/hdf5/hdf5_handle.hpp"

namespace gpudist::io::hdf5 {

/// Reads a vector or a matrix that gzip has compressed, with or without the shuffle filter.
class ChunkReader {
 public:
  /// Null for any other dataset. Its values must need no conversion.
  static std::shared_ptr<ChunkReader> of(const Hdf5Object& object,
                                         std::shared_ptr<const Handle> dataset,
                                         const DatasetInfo& info);

  /// Keeps the chunks that reach past the end of `part`, for the next one.
  void read(const Slab& part, std::uint8_t* out, int threads);

 private:
  using Place = std::array<Index, 2>;
  using Bytes = Uninitialised<std::uint8_t>;

  Bytes decode(Place origin) const;

  std::string name_;
  std::shared_ptr<const Handle> dataset_;
  Place shape_{1, 1}, chunk_{1, 1};
  Index value_bytes_ = 0;
  bool is_shuffled_ = false;
  std::map<Place, Bytes> kept_;
};

}  // namespace gpudist::io::hdf5
