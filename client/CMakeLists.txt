add_subdirectory(src)
add_subdirectory(ctl)
add_subdirectory(vol)
if(TARGET h5cvol)
  add_subdirectory(loader)
endif()
if(H5C_PYTHON)
  add_subdirectory(python)
endif()

install(TARGETS h5cclient LIBRARY)
install(FILES ${PROJECT_BINARY_DIR}/lib/libh5cclient.a TYPE LIB)
install(FILES include/h5cclient.h ${PROJECT_SOURCE_DIR}/proto/include/h5ctypes.h TYPE INCLUDE)

# Both package descriptions find everything from where they lie, so an installation can be moved.
file(RELATIVE_PATH H5C_LIB_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_PREFIX}/)
string(REGEX REPLACE "/$" "" H5C_LIB_TO_PREFIX "${H5C_LIB_TO_PREFIX}")
file(RELATIVE_PATH H5C_LIB_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN H5C_STATIC_LIBS " " H5C_STATIC_FLAGS)
# Anywhere but under /usr, the dynamic loader may need telling where the library is.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  set(H5C_RPATH_FLAG " -Wl,-rpath,\${libdir}")
endif()
configure_file(cmake/h5cclient.pc.in h5cclient.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/h5cclient.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/h5cclient)
configure_package_config_file(cmake/h5cclientConfig.cmake.in h5cclientConfig.cmake
  INSTALL_DESTINATION ${package_folder}
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(h5cclientConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/h5cclientConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/h5cclientConfigVersion.cmake
  DESTINATION ${package_folder})
