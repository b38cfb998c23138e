find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
pkg_check_modules(WORKER_LZF REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

add_library(h5c_worker OBJECT
  ask.c chunks.c confinement.c convert.c dataset.c describe.c driver.c elsewhere.c failure.c file.c
  form.c list.c loan.c locks.c lzf_filter.c memory.c metadata_cache.c number.c number_format.c object.c outbox.c plugins.c
  progress.c read.c reference.c region.c shortcuts.c snapshot.c values.c worker.c writers.c)
target_include_directories(h5c_worker SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(h5c_worker PUBLIC
  h5c_proto PkgConfig::WORKER_LZF PkgConfig::SECCOMP ${HDF5_C_LIBRARIES} ${CMAKE_DL_LIBS})
# It defines `open`, and so do the C library's headers under distributions' hardening flags.
set_source_files_properties(loan.c PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
