#pragma once

// What comes before and after a sieve's scan, in a search for the k nearest.

#include "gpudist/problems/hamming.hpp"
#include "kernels/neighbours/scan/scan.hpp"

namespace gpudist::cuda::nearest {

inline constexpr int kMostSplits = 512;

/// No row below `proven` can enter a query's list. Its sieve passes the rows from `guessed` on.
struct Bars {
  int proven, guessed;
};

struct Tally {
  unsigned long long measured = 0;  ///< rows, beyond each query's k most promising
  int unfinished = 0;               ///< queries
};

/// One batch of queries, with all arrays on the device.
struct Round {
  Ranking ranking;
  Coding coding;
  scan::Image query, train;
  scan::SieveScan scan;
  Sieve* sieves = nullptr;
  Bars* bars = nullptr;
  Index first_train = 0;
  MatrixView<Neighbour> nearest;  ///< a list for each row of `query.rows`
  bool is_repeated = false;       ///< the lists may hold some of these rows already
  Tally* tally = nullptr;
  int* unfinished = nullptr;  ///< gets the rows of such queries
};

/// Sets the bars and the sieves from the lists.
void open_sieves(const Round& round, const Stream& stream);

/// After the scan of a sample, raises each guess to the level of a rank there. The `last` guess
/// leaves room for rounding.
void raise_guesses(const Round& round, int rank, bool is_last, const Stream& stream);

/// After the scan of all rows, merges the candidates into the lists. A query is unfinished if some
/// were not stored, or if its guess may have been too high.
void settle(const Round& round, const Stream& stream);

/// Merges lists of two into `nearest`.
template <class Value>
void merge_two(const Neighbour* lists, Index queries, TwoNearestBy<Value>* nearest,
               const Stream& stream);

}  // namespace gpudist::cuda::nearest
