set(H5C_VOL_ENVIRONMENTS "" CACHE STRING "conda environments in which to test the connector")
foreach(prefix ${H5C_VOL_ENVIRONMENTS})
  cmake_path(GET prefix FILENAME release)
  foreach(test loading programs random_calls tools)
    set(name test_vol_${test}_${release})
    add_test(NAME ${name} COMMAND ${prefix}/bin/python -m pytest -q -s -p conftest
      ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
    # The corpus is for tests/vol/run, since it takes minutes.
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT
      "H5C_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e;H5C_CORPUS=")
  endforeach()
endforeach()
