# Each header in `folder` is one metric. This lists them for metrics/builtin.cpp, in the current
# build folder's generated/builtin_metrics.inc.
function(gpudist_list_metrics folder)
  file(GLOB metric_headers CONFIGURE_DEPENDS ${folder}/*.hpp)
  foreach(header IN LISTS metric_headers)
    cmake_path(GET header STEM metric)
    string(APPEND metric_includes "#include \"metrics/builtin/${metric}.hpp\"\n")
    string(APPEND metric_list " builtin::${metric},")
  endforeach()
  file(CONFIGURE OUTPUT generated/builtin_metrics.inc
    CONTENT "${metric_includes}#define GPUDIST_BUILTIN_METRICS${metric_list}\n")
endfunction()
