# Instruments the targets with AddressSanitizer and UndefinedBehaviorSanitizer, for clang.
# Optimising instrumented code takes many times longer than running the tests on it, so only the
# folders with the inner loops are optimised.

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(gpudist PUBLIC ${sanitizers} -g1 -D_GLIBCXX_ASSERTIONS)
target_link_options(gpudist PUBLIC ${sanitizers})
# One Highway kernel takes many minutes with its forced inlining, and with pointer checks that keep
# every vector in memory. AddressSanitizer still checks each access.
set(loop_options -O1 -ffp-contract=off -fno-unroll-loops -Dalways_inline= -Dflatten=
                 -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr)
file(GLOB loops CONFIGURE_DEPENDS lib/src/*/cpu/*.cpp)
set_source_files_properties(${loops} TARGET_DIRECTORY gpudist PROPERTIES
  COMPILE_OPTIONS "${loop_options}" SKIP_PRECOMPILE_HEADERS ON)

# The naive references are not under test, and instrumented they take most of the tests' time.
file(GLOB references CONFIGURE_DEPENDS tests/reference/*.cpp tests/support/*_case.cpp)
set_source_files_properties(${references} TARGET_DIRECTORY gpudist_tests PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)

# clang's OpenMP needs a file in /dev/shm, so it crashes in the tests of a full disk. The one source
# that starts threads is left to g++, whose OpenMP is also the one that users get.
set(threads ${PROJECT_SOURCE_DIR}/lib/src/core/parallel.cpp)
add_custom_command(OUTPUT parallel.o DEPENDS ${threads} DEPFILE parallel.d
  COMMAND g++ -std=c++20 -g1 -fopenmp -I${PROJECT_SOURCE_DIR}/lib/src
          -I${PROJECT_SOURCE_DIR}/lib/include -MD -c ${threads})
add_library(gpudist_threads STATIC ${PROJECT_BINARY_DIR}/parallel.o)
set_target_properties(gpudist_threads PROPERTIES LINKER_LANGUAGE CXX)
set_source_files_properties(${threads} TARGET_DIRECTORY gpudist PROPERTIES HEADER_FILE_ONLY ON)
set_target_properties(gpudist_deps::openmp PROPERTIES
  INTERFACE_LINK_LIBRARIES "gpudist_threads;gomp")

# Only the instruction sets that this machine runs are worth building.
file(STRINGS /proc/cpuinfo avx512 REGEX avx512 LIMIT_COUNT 1)
if(NOT avx512)
  target_compile_definitions(gpudist PRIVATE "HWY_BROKEN_TARGETS=(HWY_AVX3|HWY_AVX3_DL)")
endif()

gpudist_precompile_standard_headers(gpudist_tests)
target_precompile_headers(gpudist_tests PRIVATE tests/support/catch.hpp <random>)
set_source_files_properties(tests/support/main.cpp TARGET_DIRECTORY gpudist_tests PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
