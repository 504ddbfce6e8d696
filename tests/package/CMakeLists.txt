# An outside project that knows only C++. scripts/check-packages copies it out of the checkout, with
# the examples, and builds it.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

function(list_settings result)
  foreach(name BUILD_TESTING CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD
               CMAKE_EXPORT_COMPILE_COMMANDS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_PREFIX
               CMAKE_MODULE_PATH CMAKE_RUNTIME_OUTPUT_DIRECTORY CPACK_GENERATOR)
    list(APPEND settings "${name}=${${name}}")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

list_settings(before)
if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(gpudist GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(gpudist)
else()
  find_package(gpudist REQUIRED)
endif()
list_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "gpudist changed ${before} to ${after}")
endif()
if(TARGET gpudist_tests OR TARGET gpudist_program)
  message(FATAL_ERROR "gpudist builds more than its library")
endif()

foreach(name align match)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE gpudist::gpudist)
endforeach()

# This links only if every part of the library has its dependencies, used here or not.
add_executable(whole jobs.cpp back_ends.cpp)
target_link_libraries(whole PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,gpudist::gpudist>)
