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

# Each header in metrics/builtin is one metric; this lists them for metrics/builtin.cpp.
file(GLOB metric_headers CONFIGURE_DEPENDS gpudist/metrics/builtin/*.hpp)
foreach(header IN LISTS metric_headers)
  cmake_path(GET header STEM metric)
  string(APPEND metric_includes "#include \"gpudist/metrics/builtin/${metric}.hpp\"\n")
  string(APPEND metric_list " builtin::${metric},")
endforeach()
file(CONFIGURE OUTPUT generated/builtin_metrics.inc
  CONTENT "${metric_includes}#define GPUDIST_BUILTIN_METRICS${metric_list}\n")
target_include_directories(gpudist PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
