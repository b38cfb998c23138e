add_library(h5c_scenario OBJECT scenario.c)
target_include_directories(h5c_scenario PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(h5c_scenario PUBLIC h5cclient Threads::Threads)

add_executable(h5csweep faults.c main.c trial.c ${PROJECT_SOURCE_DIR}/proto/util/inherited_fds.c)
target_link_libraries(h5csweep PRIVATE h5c_scenario ${CMAKE_DL_LIBS})
set_target_properties(h5csweep PROPERTIES ENABLE_EXPORTS ON)
# It runs before a sanitizer is ready, and its malloc's call of realloc must not become one of malloc.
set_source_files_properties(faults.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")
add_dependencies(h5csweep h5cached)
