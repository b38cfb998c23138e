add_subdirectory(worker)

pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent_core)

add_executable(h5cached
  ask.c budget.c cache.c catalog.c closer.c connection.c daemon.c dispatch.c handle.c link.c listener.c log.c
  main.c options.c pool.c process.c quarantine.c request.c spawner.c stats.c watchdog.c)
target_link_libraries(h5cached PRIVATE h5c_worker h5c_proto PkgConfig::LIBEVENT)
install(TARGETS h5cached RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
