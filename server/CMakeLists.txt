add_subdirectory(worker)
