# The CUDA back end is part of the gpudist library. Without it, its public headers still compile,
# and cuda::kBuilt is false.
target_compile_definitions(gpudist PUBLIC GPUDIST_HAS_CUDA=$<BOOL:${GPUDIST_HAS_CUDA}>)
if(NOT GPUDIST_HAS_CUDA)
  return()
endif()

function(gpudist_kernels target sources)
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE ../lib/include)
  gpudist_private_headers(${target})
  target_compile_definitions(${target} PRIVATE GPUDIST_HAS_CUDA=1)
  target_compile_options(${target} PRIVATE --expt-relaxed-constexpr -Xfatbin=-compress-all ${ARGN})
  gpudist_warnings(${target})
  target_sources(gpudist PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# A file's name says which instructions it needs. Most need none newer than sm_75's, and are
# translated once for all GPUs, which halves the build. GPUs that are not named compile the PTX on
# first use.
file(GLOB_RECURSE plain CONFIGURE_DEPENDS *.cu)
file(GLOB_RECURSE mma CONFIGURE_DEPENDS *_mma.cu)
file(GLOB_RECURSE wgmma CONFIGURE_DEPENDS *_wgmma.cu)
list(REMOVE_ITEM plain ${mma} ${wgmma})
gpudist_kernels(gpudist_plain_kernels "${plain}" -arch=compute_75 -code=${GPUDIST_GPU_CODE},compute_75)
# It must round as the CPU does.
set_source_files_properties(neighbours/matches/verify.cu PROPERTIES COMPILE_OPTIONS --fmad=false)
string(REPLACE "," ";" named "${GPUDIST_GPU_CODE}")
foreach(capability 80 90)
  set(codes ${named})
  if(capability EQUAL 80)
    list(FILTER codes INCLUDE REGEX "^sm_8")
  else()
    list(FILTER codes EXCLUDE REGEX "^sm_[78]")
  endif()
  list(APPEND codes compute_${capability})
  list(JOIN codes "," codes)
  list(APPEND mma_code -gencode=arch=compute_${capability},code=[${codes}])
endforeach()
gpudist_kernels(gpudist_mma_kernels "${mma}" ${mma_code})
gpudist_kernels(gpudist_wgmma_kernels "${wgmma}" -gencode=arch=compute_90a,code=sm_90a)

# NVRTC compiles the tile engine again for users' metrics, from a copy of its text in the library.
set(engine "#define GPUDIST_HOST_DEVICE __device__\n")
foreach(header ../lib/src/metrics/norm.hpp neighbours/distances/tile_task.hpp
               neighbours/distances/tiles.cuh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX REPLACE "#(include|pragma once)[^\n]*" "" text "${text}")
  string(APPEND engine "${text}")
endforeach()
file(CONFIGURE OUTPUT engine_source.cpp @ONLY CONTENT [[
#include "kernels/neighbours/distances/generate.hpp"
const char* const gpudist::cuda::distances::kEngineSource = R"engine(@engine@)engine";
]])
target_sources(gpudist PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/engine_source.cpp)

gpudist_sources(gpudist .)
target_link_libraries(gpudist PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
