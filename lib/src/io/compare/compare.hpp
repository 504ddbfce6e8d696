#pragma once

#include "gpudist/result.hpp"
#include "io/files/input_file.hpp"
#include "io/hdf5/hdf5_object.hpp"

namespace gpudist::io {

Comparison compare(const Hdf5Object& expected, const Hdf5Object& got,
                   const CompareOptions& options);
Comparison compare_text(const InputFile& expected, const InputFile& got,
                        const CompareOptions& options);

}  // namespace gpudist::io
