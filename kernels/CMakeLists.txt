# The CUDA back end is part of the gpudist library. Without it, its public headers still compile,
# and cuda::kBuilt is false.
target_include_directories(gpudist PUBLIC .)
target_compile_definitions(gpudist PUBLIC GPUDIST_HAS_CUDA=$<BOOL:${GPUDIST_HAS_CUDA}>)
if(NOT GPUDIST_HAS_CUDA)
  return()
endif()

function(gpudist_kernels target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PRIVATE . ../lib)
  target_compile_definitions(${target} PRIVATE GPUDIST_HAS_CUDA=1)
  target_compile_options(${target} PRIVATE --expt-relaxed-constexpr -Xfatbin=-compress-all)
  gpudist_warnings(${target})
  target_sources(gpudist PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

file(GLOB_RECURSE portable CONFIGURE_DEPENDS gpudist/*.cu)
file(GLOB_RECURSE hopper_only CONFIGURE_DEPENDS gpudist/*_wgmma.cu)
list(REMOVE_ITEM portable ${hopper_only})
gpudist_kernels(gpudist_portable_kernels ${portable})
gpudist_kernels(gpudist_hopper_kernels ${hopper_only})
set_target_properties(gpudist_hopper_kernels PROPERTIES CUDA_ARCHITECTURES 90a-real)

gpudist_sources(gpudist gpudist)
target_link_libraries(gpudist PRIVATE CUDA::cudart_static)
