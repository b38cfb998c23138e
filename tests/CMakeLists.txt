add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(shims)
add_subdirectory(fuzz)
add_subdirectory(sweep)
add_subdirectory(threads)

# The python3 on PATH is often a virtual environment without the distribution's h5py.
if(NOT H5C_TEST_PYTHON)
  foreach(candidate /usr/bin/python3 python3)
    execute_process(COMMAND ${candidate} -c "import h5py, pytest, pytest_timeout"
      RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
    if(missing EQUAL 0)
      set(H5C_TEST_PYTHON ${candidate} CACHE STRING "The Python that runs the tests" FORCE)
      break()
    endif()
  endforeach()
endif()
if(NOT H5C_TEST_PYTHON)
  message(WARNING "The tests will fail: they need a Python with h5py, pytest and pytest-timeout. "
    "Run tests/run, name one with -DH5C_TEST_PYTHON, or pass -DBUILD_TESTING=OFF.")
  set(H5C_TEST_PYTHON python3)
endif()

file(GLOB test_files CONFIGURE_DEPENDS e2e/test_*.py)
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
