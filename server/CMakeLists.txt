add_subdirectory(worker)

pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent_core)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

add_executable(h5cached
  allowance.c ask.c budget.c cache.c catalog.c closer.c config.c connection.c daemon.c dispatch.c
  eviction.c handle.c inheritance.c inventory.c leftovers.c link.c listener.c log.c main.c
  options.c pool.c process.c quarantine.c reclaim.c request.c shortage.c spawner.c staffing.c
  stats.c tallies.c user.c watchdog.c)
target_link_libraries(h5cached PRIVATE
  h5c_worker h5c_proto PkgConfig::LIBEVENT PkgConfig::SYSTEMD PkgConfig::INIH)
install(TARGETS h5cached RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
