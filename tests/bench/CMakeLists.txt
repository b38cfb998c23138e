find_package(HDF5 REQUIRED COMPONENTS C)

add_executable(h5cbench files.c main.c many.c measure.c support.c)
target_include_directories(h5cbench SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(h5cbench PRIVATE h5cclient h5c_proto ${HDF5_C_LIBRARIES})
add_dependencies(h5cbench h5cached)
