require_hdf5()

add_executable(h5cbench
  daemon.c files.c main.c measure.c mirror.c plan.c reader.c report.c summary.c support.c
  ways.c job_arrays.c job_containers.c job_files.c job_start.c job_strings.c job_writer.c)
target_link_libraries(h5cbench PRIVATE h5cclient h5c_proto ${HDF5_C_LIBRARIES} m)

# The "start" job's programs, each of which links only its own library.
add_executable(h5cbench-start-h5c start_h5c.c)
target_link_libraries(h5cbench-start-h5c PRIVATE h5cclient)
add_executable(h5cbench-start-hdf5 start_hdf5.c)
target_link_libraries(h5cbench-start-hdf5 PRIVATE ${HDF5_C_LIBRARIES})

# The benchmarks build their own, for each libhdf5. These have the compiler's warnings checked.
add_library(plain_program OBJECT plain_program.c whole/loader.c)

foreach(program h5cbench h5cbench-start-hdf5 plain_program)
  target_include_directories(${program} SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
endforeach()
add_dependencies(h5cbench h5cached h5cbench-start-h5c h5cbench-start-hdf5)
