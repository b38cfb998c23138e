foreach(prefix ${H5C_VOL_ENVIRONMENTS})
  cmake_path(GET prefix FILENAME release)
  foreach(test loading misses other_files programs random_calls tools)
    add_pytest(test_vol_${test}_${release} ${prefix}/bin/python
      ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
  endforeach()
endforeach()
