# Puts the whole package together in python/ of the build folder, from where it can be imported.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
set(package ${PROJECT_BINARY_DIR}/python/h5cclient)

Python3_add_library(_core MODULE WITH_SOABI
  native/py_block.c native/py_browse.c native/py_client.c native/py_convert.c native/py_module.c
  native/py_read.c native/py_values.c)
target_link_libraries(_core PRIVATE h5c_client h5c_proto)
# Its copy of the library must not mix with a libh5cclient.so in the same process.
target_link_options(_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB sources CONFIGURE_DEPENDS h5cclient/*.py h5cclient/*.pyi h5cclient/py.typed)
# The library looks for h5cached beside itself.
add_custom_target(python_package ALL
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${sources} $<TARGET_FILE:h5cached> ${package}
  DEPENDS _core h5cached
  VERBATIM)
