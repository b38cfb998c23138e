add_subdirectory(unit)
add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(shims)
add_subdirectory(guest)
add_subdirectory(mirror)
add_subdirectory(fuzz)
add_subdirectory(sweep)
add_subdirectory(threads)

file(GLOB test_files CONFIGURE_DEPENDS e2e/test_*.py)
if(NOT H5C_PYTHON)
  list(FILTER test_files EXCLUDE REGEX /test_python_[a-z]*.py$)
endif()
foreach(test_file ${test_files})
  cmake_path(GET test_file STEM name)
  add_test(NAME ${name} COMMAND ${H5C_TEST_PYTHON} -m pytest -q -s ${test_file})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600
    ENVIRONMENT "H5C_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
set_tests_properties(test_corpus PROPERTIES SKIP_REGULAR_EXPRESSION "1 skipped")
# Their full forms are long.
set_tests_properties(test_sweep test_stress PROPERTIES TIMEOUT 3600)
