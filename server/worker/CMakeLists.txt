find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)

add_library(h5c_worker OBJECT
  ask.c chunks.c dataset.c describe.c driver.c failure.c file.c memory.c metadata_cache.c number.c
  outbox.c read.c shortcuts.c worker.c writers.c)
target_include_directories(h5c_worker SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(h5c_worker PUBLIC h5c_proto ${HDF5_C_LIBRARIES})
