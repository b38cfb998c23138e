# Puts the whole package together in python/ of the build folder, from where it can be imported.
# The install component `python` is what setup.py adds to the package's Python files.
find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  report_missing(PYTHON "Python 3.10 or later, with its headers,")
  return()
endif()
set(package ${PROJECT_BINARY_DIR}/python/h5cclient)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python3_add_library(_core MODULE WITH_SOABI ${sources})
if(Python3_VERSION VERSION_GREATER_EQUAL 3.11 AND NOT Python3_SOABI MATCHES "[0-9]t-")
  set_target_properties(_core PROPERTIES SUFFIX .abi3.so) # it serves other Pythons too
endif()
link_library_into(_core)
# Its copy of the library must not mix with a libh5cclient.so in the same process.
target_link_options(_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

# What lies beside the module. The library looks for h5cached there.
set(companions h5cctl)
if(NOT H5C_CLIENT_ONLY)
  list(APPEND companions h5cached)
endif()
install(TARGETS _core ${companions} DESTINATION h5cclient COMPONENT python EXCLUDE_FROM_ALL)
if(TARGET h5cvol)
  install(TARGETS h5cvol h5cloader DESTINATION h5cclient/h5cached-vol
    COMPONENT python EXCLUDE_FROM_ALL)
  set(connector h5cvol)
endif()

foreach(target ${companions})
  list(APPEND files $<TARGET_FILE:${target}>)
endforeach()
add_custom_target(python_package ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/h5cclient ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${files} ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${CMAKE_CURRENT_SOURCE_DIR}/_h5cclient_launcher.py
    ${package}/..
  DEPENDS _core ${companions} ${connector}
  VERBATIM)

# So that xarray finds the engine there too. Under our own name, pip would take it for installed.
file(STRINGS pyproject.toml engine REGEX "BackendEntrypoint")
string(REPLACE "\"" "" engine "${engine}")
set(metadata ${PROJECT_BINARY_DIR}/python/h5cclient_build-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: h5cclient-build\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt "[xarray.backends]\n${engine}\n")
