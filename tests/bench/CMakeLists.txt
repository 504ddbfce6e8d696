# The timing half of scripts/benchmark. Like any user, it sees only the public headers.
gpudist_executable(gpudist_bench)
gpudist_sources(gpudist_bench .)
if(GPUDIST_HAS_CUDA)
  target_link_libraries(gpudist_bench PRIVATE CUDA::cudart_static)
endif()
