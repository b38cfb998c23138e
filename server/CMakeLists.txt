add_subdirectory(worker)

pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent_core)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

file(GLOB sources CONFIGURE_DEPENDS
  os/*.c quota/*.c setup/*.c store/*.c cache/*.c pool/*.c session/*.c)
add_library(h5c_daemon STATIC ${sources})
# The daemon asserts its invariants in release builds too.
target_compile_options(h5c_daemon PUBLIC -UNDEBUG)
target_link_libraries(h5c_daemon PUBLIC
  h5c_proto PkgConfig::LIBEVENT PkgConfig::SYSTEMD PkgConfig::INIH)

add_executable(h5cached daemon.c main.c)
target_link_libraries(h5cached PRIVATE h5c_daemon h5c_worker)
install(TARGETS h5cached RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
