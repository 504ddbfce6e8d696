#pragma once

#include <string>
#include <vector>

#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

/// Floats agree if |got - expected| <= absolute + relative * |expected|.
struct CompareOptions {
  double relative = 0;
  double absolute = 0;
  bool ignore_extra = false;  ///< the second result may hold more datasets or columns
};

struct Comparison {
  std::string item;                      ///< "dataset", "column" or "line"
  Index expected_items = 0;              ///< how many of those the first result holds
  std::vector<std::string> differences;  ///< a line each; none if the results agree
};

/// Compares two HDF5 results, their timings aside, or two text results.
Comparison compare(const Source& expected, const Source& got, const CompareOptions& options);

Comparison compare(const Hdf5Object& expected, const Hdf5Object& got,
                   const CompareOptions& options);
Comparison compare_text(const InputFile& expected, const InputFile& got,
                        const CompareOptions& options);

}  // namespace gpudist::io
