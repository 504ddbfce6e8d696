# Decides whether the CUDA back end is built, and sets GPUDIST_HAS_CUDA.

set(GPUDIST_HAS_CUDA OFF)
if(GPUDIST_CUDA)
  # The toolkit's installer leaves nvcc off the PATH.
  find_program(GPUDIST_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin
               PATHS /usr/local/cuda)
  if(GPUDIST_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${GPUDIST_NVCC})
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    enable_language(CUDA)
    # kernels/CMakeLists.txt names the targets. Set any sooner, this would leave a parent project
    # that enables CUDA later without the default.
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      find_package(CUDAToolkit REQUIRED)
      set(GPUDIST_HAS_CUDA ON)
      # CMake 3.25.1 and older do not know nvcc's flag for C++20.
      set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
      set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
      set(CMAKE_CUDA_STANDARD 20)
    endif()
  endif()
endif()

if(GPUDIST_HAS_CUDA)
  message(STATUS "gpudist: building the CPU and CUDA back ends")
elseif(NOT GPUDIST_CUDA)
  message(STATUS "gpudist: building for the CPU only, because GPUDIST_CUDA is OFF")
elseif(GPUDIST_CUDA STREQUAL AUTO)
  message(STATUS "gpudist: building for the CPU only, because nvcc 12.8 or later was not found")
else()
  message(FATAL_ERROR "GPUDIST_CUDA is ON, but nvcc 12.8 or later was not found")
endif()
