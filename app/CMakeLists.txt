gpudist_executable(gpudist_program)
gpudist_sources(gpudist_program .)
set_target_properties(gpudist_program PROPERTIES OUTPUT_NAME gpudist)
target_link_libraries(gpudist_program PRIVATE CLI11::CLI11 gpudist_deps::spdlog)
