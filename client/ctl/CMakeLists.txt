pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(h5cctl
  array.c command.c command_ping.c command_read.c command_stats.c command_stop.c fetch.c main.c
  npy.c number.c output.c print.c slicing.c units.c)
target_link_libraries(h5cctl PRIVATE h5c_client h5c_proto PkgConfig::JANSSON)
install(TARGETS h5cctl)
