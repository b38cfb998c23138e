# Chooses the Python that runs the tests. The package is then built for that one.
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

if(IS_ABSOLUTE ${H5C_TEST_PYTHON} AND NOT Python3_EXECUTABLE)
  set(Python3_EXECUTABLE ${H5C_TEST_PYTHON})
endif()
