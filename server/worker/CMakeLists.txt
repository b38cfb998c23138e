require_hdf5()
require_library(LZF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(h5c_worker OBJECT ${sources})
target_include_directories(h5c_worker SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(h5c_worker PUBLIC
  h5c_proto PkgConfig::LZF optional::SECCOMP ${HDF5_C_LIBRARIES} ${CMAKE_DL_LIBS})
# It defines `open`, and so do the C library's headers under distributions' hardening flags.
set_source_files_properties(hdf5/redirect.c PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)

# The library passes over a daemon whose libhdf5 is older than that of its own install.
if(NOT HDF5_FOUND)
  return()
endif()
set(H5C_HDF5_VERSION ${HDF5_VERSION} CACHE INTERNAL "")
set(H5C_HDF5_HEADERS ${HDF5_C_INCLUDE_DIRS} CACHE INTERNAL "")
string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" series "${HDF5_VERSION}")
math(EXPR series "100 * ${CMAKE_MATCH_1} + ${CMAKE_MATCH_2}")
target_compile_definitions(h5c_proto PUBLIC H5C_HDF5_SERIES=${series})
