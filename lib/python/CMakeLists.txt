# The package, laid out in the build folder as it is installed.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/gpudist)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS gpudist/*.*)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS arrays.cpp call.cpp gate.cpp module.cpp
                    steps.cpp)
gpudist_warnings(_core)
target_link_libraries(_core PRIVATE gpudist::gpudist)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
# The process may have another HDF5, CUDA runtime and C++ library, which must not meet these.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };")
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)

if(GPUDIST_SELF_CONTAINED)
  target_sources(_core PRIVATE libc_copies.c)
  target_link_options(_core PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
  # The static OpenMP fits programs only. The shared one gets a name of its own, or PyTorch would
  # be given it in place of its newer one.
  find_program(GPUDIST_PATCHELF patchelf REQUIRED)
  find_library(GPUDIST_SHARED_GOMP libgomp.so REQUIRED HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
  set(gomp libgomp-gpudist.so.1)
  execute_process(COMMAND ${GPUDIST_PATCHELF} --set-soname ${gomp} --output ${package}/${gomp}
                          ${GPUDIST_SHARED_GOMP} COMMAND_ERROR_IS_FATAL ANY)
  # It comes first, so that nothing is taken from the archive.
  target_link_options(_core PRIVATE -Wl,--no-as-needed ${package}/${gomp} -Wl,--as-needed)
  set_target_properties(_core PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  install(FILES ${package}/${gomp} DESTINATION gpudist COMPONENT python EXCLUDE_FROM_ALL)
else()
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS _core DESTINATION gpudist COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  install(TARGETS gpudist_program DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME python)
  set(CMAKE_INSTALL_DOCDIR ${SKBUILD_METADATA_DIR}/licenses)
  include(${PROJECT_SOURCE_DIR}/scripts/cmake/Notices.cmake)
endif()
