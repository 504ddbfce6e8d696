#pragma once

// The tile engine's arguments. NVRTC compiles this file too, so it includes nothing.

namespace gpudist::cuda::distances {

inline constexpr int kTileThreads = 256;
/// A block's threads form a square, and each takes a few queries and a few training rows.
inline constexpr int kSideThreads = 16;
/// No block takes more rows of a side.
inline constexpr int kPanelRows = 128;
/// The engine loads, and ignores, up to this many columns past a panel's last.
inline constexpr int kSpareColumns = 16;
inline constexpr int kRunColumns = 128;

/// Rows stored a column at a time, in the type of the arithmetic.
struct Panel {
  const void* values = nullptr;
  long long stride = 0;  ///< a multiple of kPanelRows; the padding is zeros
  int rows = 0;
};

struct TileTask {
  Panel query;
  Panel train;
  const void* weights = nullptr;  ///< in the type of the arithmetic
  // For the precompiled metrics; see metrics::Plain.
  int columns = 0;
  bool root = false;
  double scale = 1;
};

/// Stores every distance.
struct StoreSink {
  void* out = nullptr;
  long long stride = 0;
  bool is_float32 = true;
};

/// Laid out like Neighbour.
struct Candidate {
  double distance;
  long long index;
};

/// Collects the rows that beat the last of their query's k nearest, which are all earlier rows.
struct NearestSink {
  const Candidate* nearest = nullptr;  ///< queries x k
  long long k = 0;
  long long first_train = 0;
  Candidate* candidates = nullptr;  ///< queries x the training panel's rows
  int* counts = nullptr;            ///< of each query's candidates, from 0
};

}  // namespace gpudist::cuda::distances
