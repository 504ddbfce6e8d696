#pragma once

namespace gpudist {

// CMakeLists.txt reads the project's version from this line.
inline constexpr const char* kVersion = "0.1.0";

/// The `format_version` attribute of HDF5 results.
inline constexpr int kFormatVersion = 1;

}  // namespace gpudist
