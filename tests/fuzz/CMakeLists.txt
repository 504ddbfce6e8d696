# scripts/fuzz builds this folder as a project of its own, with clang. The main build lists its
# sources only so that they are linted.
cmake_minimum_required(VERSION 3.25)
project(gpudist_fuzz LANGUAGES CXX)

if(NOT PROJECT_IS_TOP_LEVEL)
  add_library(gpudist_fuzz_targets OBJECT EXCLUDE_FROM_ALL)
  gpudist_sources(gpudist_fuzz_targets .)
  gpudist_warnings(gpudist_fuzz_targets)
  gpudist_private_headers(gpudist_fuzz_targets)
  target_link_libraries(gpudist_fuzz_targets PRIVATE gpudist::gpudist)
  return()
endif()

find_package(nlohmann_json 3 REQUIRED)
find_package(ZLIB REQUIRED)
set(CMAKE_CXX_STANDARD 20)
set(lib ${PROJECT_SOURCE_DIR}/../../lib)
include_directories(${lib}/include ${lib}/src ${lib}/.. ${PROJECT_BINARY_DIR}/generated)
include(../../scripts/cmake/Metrics.cmake)
gpudist_list_metrics(${lib}/src/metrics/builtin)
add_compile_definitions(_GLIBCXX_ASSERTIONS GPUDIST_HAS_CUDA=0)
add_compile_options(-O1 -g1 -ffunction-sections -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined -Wl,--gc-sections)

# A part of the library, from sources named without lib/src and .cpp.
function(add_part name)
  list(TRANSFORM ARGN REPLACE ".+" "${lib}/src/\\0.cpp")
  add_library(${name} STATIC ${ARGN})
endfunction()

function(add_fuzzer name)
  add_executable(${name} ${name}.cpp $<TARGET_OBJECTS:entry>)
  target_link_libraries(${name} PRIVATE ${ARGN} file_part)
endfunction()

add_library(entry OBJECT main.cpp)
add_part(file_part core/text core/scratch_file core/source io/files/input_file
         io/files/table_choice io/records/mat4_header)
add_part(matrix_part io/matrices/stored_matrix)
add_part(table_part io/files/text_reader io/csv/csv_syntax io/csv/csv_cursor io/csv/csv_sample
         io/csv/csv_layout io/csv/csv_doubts io/csv/csv_table io/csv/csv_columns)
add_part(csv_part io/matrices/csv_matrix io/records/csv_record)
add_part(mat_part io/records/mat5_bytes io/records/mat5_structure)
add_part(npy_part io/matrices/npy_header io/matrices/npy_matrix)
add_part(safetensors_part io/models/safetensors)
add_part(pairs_part io/collections/pair_file io/collections/pair_header core/pair_list core/shard)
add_part(source_part io/results/destination io/files/writable_file)
add_part(expression_part metrics/builtin metrics/expression metrics/parser metrics/rounding
         metrics/tokens metrics/tree)
target_link_libraries(mat_part PRIVATE ZLIB::ZLIB)
target_link_libraries(safetensors_part PRIVATE nlohmann_json::nlohmann_json)

add_fuzzer(csv csv_part table_part matrix_part)
add_fuzzer(mat mat_part)
add_fuzzer(npy npy_part matrix_part)
add_fuzzer(safetensors safetensors_part)
add_fuzzer(pairs pairs_part table_part)
add_fuzzer(source source_part)
add_fuzzer(expression expression_part)
