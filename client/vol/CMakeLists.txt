# It links no libhdf5, and one binary serves both series. Only the headers must be 1.14's or later.
set(H5C_VOL_HEADERS "" CACHE PATH "The headers of libhdf5 1.14 or later, if the daemon's are older")
# A folder of its own, since libhdf5 loads every library in one. Packages list it, even if empty.
install(DIRECTORY DESTINATION ${CMAKE_INSTALL_LIBDIR}/h5cached-vol)
if(H5C_VOL_HEADERS)
  # Only these, since their folder may have those of other libraries too.
  file(GLOB headers ${H5C_VOL_HEADERS}/H5*.h ${H5C_VOL_HEADERS}/hdf5.h)
  set(header_folders ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(COPY ${headers} DESTINATION ${header_folders})
elseif(H5C_HDF5_VERSION VERSION_GREATER_EQUAL 1.14)
  set(header_folders ${H5C_HDF5_HEADERS})
else()
  message(STATUS "Building without the VOL connector, so 'h5cctl run --vol' will not work. It needs "
    "only the headers of libhdf5 1.14 or later:\n"
    "     micromamba create -p ~/hdf5 -c conda-forge hdf5, and then -DH5C_VOL_HEADERS=$HOME/hdf5/include")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c */*.c)
add_library(h5cvol MODULE ${sources})
target_include_directories(h5cvol SYSTEM PRIVATE ${header_folders})
link_library_into(h5cvol)
# nodelete: libhdf5 unloads a plugin that it does not want, and the library has threads.
target_link_options(h5cvol PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT H5C_SANITIZE AND NOT H5C_FUZZ)
  target_link_options(h5cvol PRIVATE LINKER:-z,defs)
endif()
set_target_properties(h5cvol PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/h5cached-vol)
install(TARGETS h5cvol LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/h5cached-vol)
