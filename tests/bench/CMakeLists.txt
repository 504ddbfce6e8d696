# The timing half of scripts/benchmark. It checks results against the tests' naive references.
file(GLOB references CONFIGURE_DEPENDS ../tests/reference/*.cpp)
gpudist_executable(gpudist_bench ${references})
gpudist_sources(gpudist_bench .)
target_include_directories(gpudist_bench PRIVATE ../tests)
if(GPUDIST_HAS_CUDA)
  target_link_libraries(gpudist_bench PRIVATE CUDA::cudart_static)
endif()
