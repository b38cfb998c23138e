add_executable(h5cstress stress.c)
target_link_libraries(h5cstress PRIVATE h5c_scenario)
add_dependencies(h5cstress h5cached)
