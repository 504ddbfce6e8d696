# Everything that a build needs, for users without root: see docs/installing.md.
name: gpudist
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake>=3.25
  - gcc_linux-64=13
  - gxx_linux-64=13
  - ninja
  - catch2
  - cli11
  - eigen
  - font-ttf-dejavu-sans-mono
  - freetype
  - hdf5=2
  - libhwy
  - liblzf
  - libpng
  - libsqlite
  - minizip
  - nlohmann_json
  - spdlog
  - tomlplusplus
  - xxhash
  - yaml-cpp
  - zlib
  # For scripts/test
  - h5py
  - numpy
  - pytest
  - scipy
