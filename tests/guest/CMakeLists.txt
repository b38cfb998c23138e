add_executable(h5cguest guest.c)
target_link_libraries(h5cguest PRIVATE h5cclient Threads::Threads)
