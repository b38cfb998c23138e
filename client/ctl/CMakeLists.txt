require_library(JANSSON)
require_library(CURSES)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
add_executable(h5cctl main.c ${sources})
target_link_libraries(h5cctl PRIVATE h5c_client h5c_proto PkgConfig::CURSES PkgConfig::JANSSON m)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(admin/connector_setting.c PROPERTIES COMPILE_DEFINITIONS
  "H5C_LIBDIR_FROM_BINDIR=\"${libdir_from_bindir}\"")
install(TARGETS h5cctl)
install(FILES h5cctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME h5cctl)
