pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(h5cctl
  command.c command_ls.c command_ping.c command_read.c command_stats.c command_stop.c
  element.c fields.c json_value.c ls_json.c ls_table.c main.c npy.c npy_dtype.c number.c
  output.c print.c slicing.c type_text.c units.c value.c walk.c)
target_link_libraries(h5cctl PRIVATE h5c_client h5c_proto PkgConfig::JANSSON m)
install(TARGETS h5cctl)
