pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)

add_executable(h5cctl
  activity.c activity_text.c columns.c command.c command_evict.c command_files.c command_ls.c
  command_ping.c command_read.c command_run.c command_stats.c command_stop.c command_top.c
  command_warm.c element.c fields.c figure_rows.c figures.c figures_metrics.c figures_table.c
  holders.c inventory.c json_value.c keeper.c ls_json.c ls_table.c main.c npy.c npy_dtype.c number.c
  output.c path_list.c print.c progress.c screen.c slicing.c targets.c type_text.c units.c value.c
  walk.c warm.c warm_queue.c)
target_link_libraries(h5cctl PRIVATE h5c_client h5c_proto PkgConfig::CURSES PkgConfig::JANSSON m)
install(TARGETS h5cctl)
install(FILES h5cctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME h5cctl)
