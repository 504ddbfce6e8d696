add_library(gpudist STATIC)
add_library(gpudist::gpudist ALIAS gpudist)
gpudist_sources(gpudist src)
gpudist_warnings(gpudist)
gpudist_precompile_standard_headers(gpudist)
# Otherwise GCC vectorises no loop that divides or multiplies under a condition.
set_source_files_properties(src/lasso/cpu/apply.cpp PROPERTIES
  COMPILE_OPTIONS -fno-trapping-math SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/neighbours/cpu/product_kernel.cpp
  src/neighbours/cpu/verification_kernel.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/io/picture.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUDIST_FONT="${GPUDIST_FONT}" SKIP_PRECOMPILE_HEADERS ON)
# Otherwise position-independent code could inline no public function.
target_compile_options(gpudist PRIVATE -fno-semantic-interposition)
target_compile_features(gpudist PUBLIC cxx_std_20)
target_include_directories(gpudist PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
gpudist_private_headers(gpudist)
# An installed library finds these in gpudistConfig.cmake.
foreach(name hdf5 eigen freetype highway iconv json lzf minizip openmp png sqlite xxhash yaml zlib)
  target_link_libraries(gpudist PRIVATE $<BUILD_INTERFACE:gpudist_deps::${name}>)
endforeach()

include(../scripts/cmake/Metrics.cmake)
gpudist_list_metrics(src/metrics/builtin)
target_include_directories(gpudist PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
