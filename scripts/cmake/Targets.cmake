# Settings that the project's own targets share.

function(gpudist_warnings target)
  # Designated initialisers leave members at their defaults on purpose.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>)
  if(GPUDIST_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
  endif()
endfunction()

# Adds the sources under a folder, so that a new file needs no edit to the build.
function(gpudist_sources target folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
endfunction()

# For the library itself, and for the tests of its parts.
function(gpudist_private_headers target)
  target_include_directories(${target} PRIVATE ${gpudist_SOURCE_DIR}/lib/src ${gpudist_SOURCE_DIR})
endfunction()

# Parsing these takes about a quarter of the time of a typical source.
function(gpudist_precompile_standard_headers target)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  foreach(name algorithm array chrono cmath filesystem functional map memory numeric optional span
               sstream string vector)
    target_precompile_headers(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:<${name}$<ANGLE-R>>)
  endforeach()
endfunction()

function(gpudist_executable target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE gpudist::gpudist)
  gpudist_warnings(${target})
  if(GPUDIST_SELF_CONTAINED)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
  endif()
endfunction()
