# Instruments the targets with AddressSanitizer and UndefinedBehaviorSanitizer, for clang.
# Optimising instrumented code takes many times longer than running the tests on it, so only the
# folders with the inner loops are optimised.

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(gpudist PUBLIC ${sanitizers} -g1 -D_GLIBCXX_ASSERTIONS)
target_link_options(gpudist PUBLIC ${sanitizers})
# One Highway kernel takes many minutes with its forced inlining, and with pointer checks that keep
# every vector in memory. AddressSanitizer still checks each access.
set(loop_options -O1 -fno-unroll-loops -Dalways_inline= -Dflatten=
                 -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr)
file(GLOB_RECURSE loops CONFIGURE_DEPENDS lib/gpudist/cpu/*.cpp tests/reference/*.cpp)
set(targets gpudist gpudist_program gpudist_tests)
set_source_files_properties(${loops} TARGET_DIRECTORY ${targets} PROPERTIES
  COMPILE_OPTIONS "${loop_options}" SKIP_PRECOMPILE_HEADERS ON)

# Only the instruction sets that this machine runs are worth building.
file(STRINGS /proc/cpuinfo avx512 REGEX avx512 LIMIT_COUNT 1)
if(NOT avx512)
  target_compile_definitions(gpudist PRIVATE "HWY_BROKEN_TARGETS=(HWY_AVX3|HWY_AVX3_DL)")
endif()

foreach(target IN LISTS targets)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <chrono> <cmath> <filesystem>
    <functional> <map> <memory> <numeric> <optional> <span> <sstream> <string> <vector>)
endforeach()
target_precompile_headers(gpudist_tests PRIVATE tests/support/catch.hpp <random>)
set_source_files_properties(tests/support/main.cpp TARGET_DIRECTORY gpudist_tests PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
