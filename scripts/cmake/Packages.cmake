# CPack's settings: a .deb for each component, and a .tar.gz of the program if it is self-contained.

set(CPACK_GENERATOR DEB)
if(GPUDIST_SELF_CONTAINED)
  list(APPEND CPACK_GENERATOR TGZ)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The gpudist authors" CACHE STRING "The maintainer that a .deb names")
set(CPACK_PACKAGE_FILE_NAME gpudist-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageFormats.cmake)
set(CPACK_STRIP_FILES ON)
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
list(REMOVE_ITEM CPACK_COMPONENTS_ALL python) # that one is for wheels
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME gpudist)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The command-line program, its documentation and samples.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SUGGESTS bash-completion)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libgpudist-dev)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The static library, its headers and its CMake package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
# HDF5 refuses at run time a program that was compiled for another series.
string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" series "${HDF5_VERSION}")
math(EXPR next_minor "0${CMAKE_MATCH_2} + 1")
string(JOIN ", " CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
  "libhdf5-dev (>= ${series})" "libhdf5-dev (<< ${CMAKE_MATCH_1}.${next_minor})"
  libfreetype-dev liblzf-dev libminizip-dev libpng-dev libsqlite3-dev libyaml-cpp-dev zlib1g-dev)
if(GPUDIST_HAS_CUDA)
  # Not a dependency, because the toolkit often comes from outside apt.
  set(CPACK_DEBIAN_LIBRARY_PACKAGE_SUGGESTS
      cuda-toolkit-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
endif()

include(CPack)
