# add_fuzzer(NAME [SOURCES file...] [WRAPS function...]). Without H5C_FUZZ nothing is built, but
# the linters still learn the flags.
function(add_fuzzer name)
  cmake_parse_arguments(fuzzer "" "" "SOURCES;WRAPS" ${ARGN})
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.c ${name}_seeds.c ${fuzzer_SOURCES})
  target_link_libraries(fuzz-${name} PRIVATE h5c_fuzz h5c_client h5c_proto)
  list(TRANSFORM fuzzer_WRAPS PREPEND LINKER:--wrap=)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer ${fuzzer_WRAPS})
  add_dependencies(fuzzers fuzz-${name})
endfunction()

add_custom_target(fuzzers)
add_library(h5c_fuzz OBJECT EXCLUDE_FROM_ALL fuzz.c)
target_link_libraries(h5c_fuzz PUBLIC h5c_proto)

add_fuzzer(requests)
add_fuzzer(replies SOURCES impostor.c
  WRAPS channel_flush descriptor_open locate_daemon stamp_made_by stat_path)
add_fuzzer(chunks)
add_fuzzer(selections SOURCES ${PROJECT_SOURCE_DIR}/client/ctl/base/slicing.c)
add_fuzzer(store)
add_fuzzer(sharing WRAPS fallocate getrlimit pread pwrite)
foreach(name store sharing)
  target_link_libraries(fuzz-${name} PRIVATE h5c_daemon)
endforeach()

if(H5C_WITH_BLOSC AND H5C_WITH_LZF)
  pkg_check_modules(ENCODERS REQUIRED IMPORTED_TARGET blosc liblzf)
  target_link_libraries(fuzz-chunks PRIVATE PkgConfig::ENCODERS)
endif()
