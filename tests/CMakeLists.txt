find_package(Catch2 REQUIRED)

gpudist_executable(gpudist_tests)
foreach(folder reference support unit)
  gpudist_sources(gpudist_tests ${folder})
endforeach()
gpudist_private_headers(gpudist_tests)
target_include_directories(gpudist_tests PRIVATE .)
target_link_libraries(gpudist_tests PRIVATE Catch2::Catch2 gpudist_deps::hdf5)
target_compile_definitions(gpudist_tests PRIVATE GPUDIST_CATCH_VERSION=${Catch2_VERSION_MAJOR})
# Catch2's macros take minutes to optimise, and only the naive references need the speed.
file(GLOB test_cases CONFIGURE_DEPENDS unit/*.cpp support/main.cpp)
set_source_files_properties(${test_cases} PROPERTIES COMPILE_OPTIONS -O0)

add_test(NAME library COMMAND gpudist_tests)
if(GPUDIST_HAS_CUDA)
  target_link_libraries(gpudist_tests PRIVATE CUDA::cudart_static)
endif()
