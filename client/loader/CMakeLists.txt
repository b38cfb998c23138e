# It lies beside the connector. With no "lib" in its name, libhdf5 does not take it for a plugin.
add_library(h5cloader MODULE loader.c)
target_include_directories(h5cloader PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(h5cloader PRIVATE -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE)
target_link_options(h5cloader PRIVATE -fno-sanitize=all -nostdlib LINKER:-z,undefs)
set_target_properties(h5cloader PROPERTIES PREFIX "" OUTPUT_NAME preload
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/h5cached-vol)
add_dependencies(h5cvol h5cloader)
install(TARGETS h5cloader LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/h5cached-vol)
