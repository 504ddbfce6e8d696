#pragma once

// Python's arrays and the library's. All of this needs the GIL.

#include <nanobind/nanobind.h>

#include "gpudist/result.hpp"

namespace gpudist::python {

namespace nb = nanobind;

/// A path, or what `_arrays.py` has prepared: a list of names and dense arrays, and their unit.
Source source_of(nb::handle value);

/// The datasets in host memory by name, as NumPy arrays that own them, then the attributes, the
/// names, the timings and the summary.
nb::tuple unpacked(const Result& result);

/// File names and messages may hold any bytes.
nb::str text_of(const std::string& bytes);
std::string bytes_of_text(nb::handle text);

}  // namespace gpudist::python
