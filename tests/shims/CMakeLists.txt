add_library(network_fs MODULE network_fs.c)
set_target_properties(network_fs PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(network_fs PRIVATE Threads::Threads)

add_library(stuck_fs MODULE stuck_fs.c)
set_target_properties(stuck_fs PROPERTIES C_VISIBILITY_PRESET default)

add_library(many_processors MODULE many_processors.c)
set_target_properties(many_processors PROPERTIES C_VISIBILITY_PRESET default)

add_executable(h5coldkernel old_kernel.c)
target_include_directories(h5coldkernel PRIVATE ${PROJECT_SOURCE_DIR})
