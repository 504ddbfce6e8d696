#pragma once

#include "gpudist/core/integers.hpp"

namespace gpudist {

/// A dense row-major matrix that someone else owns, in host or in device memory.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;

  GPUDIST_HOST_DEVICE T* row(Index index) const { return data + index * columns; }
  GPUDIST_HOST_DEVICE Index size() const { return rows * columns; }
  GPUDIST_HOST_DEVICE MatrixView slice(Index first, Index count) const {
    return {row(first), count, columns};
  }
};

}  // namespace gpudist
