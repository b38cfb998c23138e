# The other libraries' tests are for tests/libraries/run.
if(H5C_XARRAY_ENVIRONMENT)
  file(GLOB test_files CONFIGURE_DEPENDS test_xarray*.py)
  foreach(test_file ${test_files})
    cmake_path(GET test_file STEM name)
    add_pytest(${name} ${H5C_XARRAY_ENVIRONMENT}/bin/python ${test_file})
  endforeach()
endif()
