add_library(gpudist STATIC)
add_library(gpudist::gpudist ALIAS gpudist)
gpudist_sources(gpudist gpudist)
gpudist_warnings(gpudist)
# Otherwise GCC vectorises no loop that divides or multiplies under a condition.
set_source_files_properties(gpudist/cpu/lasso/apply.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
target_compile_features(gpudist PUBLIC cxx_std_20)
target_include_directories(gpudist PUBLIC .)
target_link_libraries(gpudist PRIVATE
  gpudist_deps::json gpudist_deps::matio gpudist_deps::yaml
  gpudist_deps::hdf5 gpudist_deps::highway gpudist_deps::lzf gpudist_deps::openmp
  gpudist_deps::sqlite gpudist_deps::xxhash gpudist_deps::eigen gpudist_deps::png)

include(../cmake/Metrics.cmake)
gpudist_list_metrics(gpudist/metrics/builtin)
target_include_directories(gpudist PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
