# add_pytest(NAME PYTHON ARGUMENT...), for tests outside e2e. The corpus is for the long runs.
function(add_pytest name python)
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  add_test(NAME ${name} COMMAND ${python} -m pytest -q -s -c ${tests}/pytest.ini ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
    "H5C_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1;H5C_CORPUS=;PYTHONPATH=${tests}:${tests}/vol:${PROJECT_BINARY_DIR}/python")
endfunction()

set(H5C_VOL_ENVIRONMENTS "" CACHE STRING "conda environments in which to test the connector")
set(H5C_XARRAY_ENVIRONMENT "" CACHE PATH "A conda environment in which to test the xarray engine")

add_subdirectory(unit)
add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(shims)
add_subdirectory(guest)
add_subdirectory(mirror)
add_subdirectory(fuzz)
add_subdirectory(sweep)
add_subdirectory(threads)
add_subdirectory(vol)
if(H5C_PYTHON)
  add_subdirectory(harms)
  add_subdirectory(libraries)
  add_subdirectory(programs)
endif()

file(GLOB test_files CONFIGURE_DEPENDS e2e/*/test_*.py)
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
