# CPack reads this once for each format. The library is tied to the distribution's own libraries, so
# the tarball, which is for any distribution, holds the program alone.
if(CPACK_GENERATOR STREQUAL TGZ)
  list(TRANSFORM CPACK_INSTALL_CMAKE_PROJECTS REPLACE "^ALL$" program)
endif()
