pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  # The benchmark and the fuzzers build without it, but the tests must not pass.
  add_test(NAME unit_tests_need_cmocka COMMAND false)
  return()
endif()

# Each test_NAME.c is a program, linked with the library's and proto's objects. To give one more,
# add a line at the end, such as target_sources(unit-NAME PRIVATE ${PROJECT_SOURCE_DIR}/server/...).
file(GLOB test_files CONFIGURE_DEPENDS test_*.c)
foreach(test_file ${test_files})
  string(REGEX REPLACE "^.*/test_(.*)\\.c$" "\\1" name ${test_file})
  add_executable(unit-${name} ${test_file})
  target_link_libraries(unit-${name} PRIVATE h5c_client h5c_proto PkgConfig::CMOCKA m)
  add_test(NAME unit_${name} COMMAND unit-${name})
  set_tests_properties(unit_${name} PROPERTIES TIMEOUT 120)
endforeach()

foreach(name answer_cache budget quarantine store_format)
  target_link_libraries(unit-${name} PRIVATE h5c_daemon)
endforeach()
