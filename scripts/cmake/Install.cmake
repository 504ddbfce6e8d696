# Install rules, in two components: `program`, and `library` for other CMake projects.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(GPUDIST_APP)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
  if(NOT GPUDIST_SELF_CONTAINED)
    # Libraries outside the system's folders must still be found.
    set_target_properties(gpudist_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS gpudist_program)
  install(FILES app/completion.bash RENAME gpudist
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
  install(DIRECTORY data docs TYPE DOC PATTERN weights.h5 EXCLUDE)
  include(scripts/cmake/Notices.cmake)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gpudist)
install(TARGETS gpudist EXPORT gpudistTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY lib/include/gpudist TYPE INCLUDE)
install(EXPORT gpudistTargets NAMESPACE gpudist:: DESTINATION ${package_folder})
configure_file(scripts/cmake/gpudistConfig.cmake.in package/gpudistConfig.cmake @ONLY)
write_basic_package_version_file(package/gpudistConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libgpudist-dev)
