require_hdf5()
require_library(JANSSON)

add_executable(h5cchurn
  churn_main.c churn_process.c churn_reader.c churn_report.c churn_writer.c ../bench/support.c)
target_link_libraries(h5cchurn PRIVATE h5cclient h5c_proto PkgConfig::JANSSON ${HDF5_C_LIBRARIES})
add_dependencies(h5cchurn h5cached h5cctl)

add_library(faulty_filter MODULE faulty_filter.c)
target_include_directories(faulty_filter PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(faulty_filter PROPERTIES
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins)

foreach(target h5cchurn faulty_filter)
  target_include_directories(${target} SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
endforeach()

add_test(NAME churn COMMAND h5cchurn --reads 200000 --kills 40)
set_tests_properties(churn PROPERTIES TIMEOUT 600)
