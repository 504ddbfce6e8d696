# Finds the distribution's libraries, and wraps each in a gpudist_deps::<name> target that links
# statically when GPUDIST_SELF_CONTAINED is set.

function(gpudist_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "INCLUDES;LIBRARIES;DEFINITIONS;OPTIONS")
  add_library(gpudist_deps::${name} INTERFACE IMPORTED)
  set_target_properties(gpudist_deps::${name} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${arg_INCLUDES}"
    INTERFACE_LINK_LIBRARIES "${arg_LIBRARIES}"
    INTERFACE_COMPILE_DEFINITIONS "${arg_DEFINITIONS}"
    INTERFACE_COMPILE_OPTIONS "${arg_OPTIONS}")
endfunction()

# Sets `result` to the static archives of the named libraries, in order.
function(gpudist_find_archives result)
  set(archives)
  foreach(name IN LISTS ARGN)
    find_library(GPUDIST_${name}_ARCHIVE lib${name}.a HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
    if(NOT GPUDIST_${name}_ARCHIVE)
      message(FATAL_ERROR "A self-contained build needs lib${name}.a; try the preset 'shared'")
    endif()
    list(APPEND archives ${GPUDIST_${name}_ARCHIVE})
  endforeach()
  set(${result} ${archives} PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Freetype REQUIRED)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(Iconv REQUIRED)
if(NOT Iconv_IS_BUILT_IN)
  set(GPUDIST_ICONV iconv) # conda has its own, whose header hides that of glibc
endif()
find_package(nlohmann_json 3 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PNG REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_file(GPUDIST_FONT DejaVuSans.ttf REQUIRED
          PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/dejavu-sans-fonts share/fonts/TTF)
find_path(GPUDIST_HIGHWAY_HEADERS hwy/highway.h REQUIRED)
find_path(GPUDIST_LZF_HEADERS lzf.h PATH_SUFFIXES liblzf REQUIRED)
find_path(GPUDIST_MINIZIP_HEADERS minizip/unzip.h REQUIRED)
find_path(GPUDIST_TOML_HEADERS toml++/toml.h REQUIRED)
find_path(GPUDIST_XXHASH_HEADERS xxhash.h REQUIRED)
find_path(GPUDIST_YAML_HEADERS yaml-cpp/yaml.h REQUIRED)

if(GPUDIST_SELF_CONTAINED)
  # HDF5's driver for S3 needs curl and OpenSSL. From 1.14 on it is linked even if unused, so the
  # driver for plain files takes its name.
  gpudist_find_archives(hdf5_libraries hdf5_serial sz aec z)
  list(PREPEND hdf5_libraries -Wl,--defsym=H5FD_ros3_init=H5FD_sec2_init)
  list(APPEND hdf5_libraries ${CMAKE_DL_LIBS} m)
  # Likewise for fonts in bzip2, whose archive may not be fit for Python's shared module.
  gpudist_find_archives(freetype_libraries freetype brotlidec brotlicommon png z)
  list(PREPEND freetype_libraries -Wl,--defsym=FT_Stream_OpenBzip2=FT_Stream_OpenGzip)
  gpudist_find_archives(zlib_libraries z)
  gpudist_find_archives(minizip_libraries minizip z)
  gpudist_find_archives(yaml_libraries yaml-cpp)
  gpudist_find_archives(openmp_libraries gomp)
  gpudist_find_archives(png_libraries png z)
  gpudist_find_archives(sqlite_libraries sqlite3)
  list(APPEND sqlite_libraries ${CMAKE_DL_LIBS} m)
  # liblzf has no static archive, but its package ships the source.
  find_file(GPUDIST_LZF_SOURCE lzf_d.c PATHS /usr/src/liblzf REQUIRED)
  add_library(gpudist_lzf STATIC ${GPUDIST_LZF_SOURCE})
  target_include_directories(gpudist_lzf PRIVATE ${GPUDIST_LZF_HEADERS})
  target_compile_options(gpudist_lzf PRIVATE -w)
  set(lzf_libraries gpudist_lzf)
  gpudist_dependency(spdlog LIBRARIES Threads::Threads
    INCLUDES $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>
    DEFINITIONS SPDLOG_FMT_EXTERNAL FMT_HEADER_ONLY)
else()
  set(hdf5_libraries ${HDF5_C_LIBRARIES})
  set(freetype_libraries ${FREETYPE_LIBRARIES})
  set(zlib_libraries ${ZLIB_LIBRARIES})
  find_library(minizip_libraries minizip REQUIRED)
  find_library(yaml_libraries yaml-cpp REQUIRED)
  set(openmp_libraries ${OpenMP_CXX_LIBRARIES})
  set(png_libraries ${PNG_LIBRARIES})
  set(sqlite_libraries ${SQLite3_LIBRARIES})
  find_library(GPUDIST_LZF_LIBRARY lzf REQUIRED)
  set(lzf_libraries ${GPUDIST_LZF_LIBRARY})
  gpudist_dependency(spdlog LIBRARIES spdlog::spdlog)
endif()

# Eigen's own threads would make its sums depend on their number.
gpudist_dependency(eigen LIBRARIES Eigen3::Eigen DEFINITIONS EIGEN_DONT_PARALLELIZE)
gpudist_dependency(freetype INCLUDES ${FREETYPE_INCLUDE_DIRS} LIBRARIES ${freetype_libraries})
gpudist_dependency(hdf5 INCLUDES ${HDF5_C_INCLUDE_DIRS} LIBRARIES ${hdf5_libraries})
gpudist_dependency(highway INCLUDES ${GPUDIST_HIGHWAY_HEADERS})
gpudist_dependency(iconv LIBRARIES Iconv::Iconv)
gpudist_dependency(json LIBRARIES nlohmann_json::nlohmann_json)
gpudist_dependency(lzf INCLUDES ${GPUDIST_LZF_HEADERS} LIBRARIES ${lzf_libraries})
gpudist_dependency(minizip INCLUDES ${GPUDIST_MINIZIP_HEADERS} LIBRARIES ${minizip_libraries})
gpudist_dependency(png INCLUDES ${PNG_INCLUDE_DIRS} LIBRARIES ${png_libraries})
gpudist_dependency(sqlite INCLUDES ${SQLite3_INCLUDE_DIRS} LIBRARIES ${sqlite_libraries})
gpudist_dependency(toml INCLUDES ${GPUDIST_TOML_HEADERS})
gpudist_dependency(xxhash INCLUDES ${GPUDIST_XXHASH_HEADERS})
gpudist_dependency(yaml INCLUDES ${GPUDIST_YAML_HEADERS} LIBRARIES ${yaml_libraries})
gpudist_dependency(zlib INCLUDES ${ZLIB_INCLUDE_DIRS} LIBRARIES ${zlib_libraries})
gpudist_dependency(openmp LIBRARIES ${openmp_libraries} Threads::Threads
                   OPTIONS $<$<COMPILE_LANGUAGE:CXX>:${OpenMP_CXX_FLAGS}>)
