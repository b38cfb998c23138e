# It lies beside the connector. With no "lib" in its name, libhdf5 does not take it for a plugin.
add_library(h5cpreload MODULE preload.c)
target_include_directories(h5cpreload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(h5cpreload PRIVATE -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE)
target_link_options(h5cpreload PRIVATE -fno-sanitize=all -nostdlib LINKER:-z,undefs)
set_target_properties(h5cpreload PROPERTIES PREFIX "" OUTPUT_NAME preload
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/h5cached-vol)
add_dependencies(h5cvol h5cpreload)
install(TARGETS h5cpreload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/h5cached-vol)
