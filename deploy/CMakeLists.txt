set(pages h5cctl.1 h5cclient.3)
if(NOT H5C_CLIENT_ONLY)
  list(APPEND pages h5cached.8)
endif()
foreach(page ${pages})
  string(REGEX MATCH ".$" section ${page})
  install(FILES ${PROJECT_SOURCE_DIR}/docs/man/${page}
    DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

if(H5C_CLIENT_ONLY OR NOT H5C_HAS_SYSTEMD)
  return()
endif()

# systemd looks in lib/, whatever the libraries' folder is called.
install(FILES systemd/system/h5cached.socket DESTINATION lib/systemd/system)
install(FILES systemd/user/h5cached.socket DESTINATION lib/systemd/user)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME h5cached.conf)

install(CODE "
  set(source [[${CMAKE_CURRENT_SOURCE_DIR}]])
  set(bindir [[${CMAKE_INSTALL_BINDIR}]])
  set(sysconfdir [[${CMAKE_INSTALL_SYSCONFDIR}]])")
install(SCRIPT systemd/install.cmake)
