require_library(LIBEVENT "Or build no daemon, with -DH5C_CLIENT_ONLY=ON.")
optional_library(SECCOMP "--shared")
optional_library(SYSTEMD "socket activation and the units")

add_subdirectory(worker)

file(GLOB sources CONFIGURE_DEPENDS
  jobs/*.c os/*.c quota/*.c setup/*.c store/*.c cache/*.c chunks/*.c pool/*.c session/*.c)
add_library(h5c_daemon STATIC ${sources})
# The daemon asserts its invariants in release builds too.
target_compile_options(h5c_daemon PUBLIC -UNDEBUG)
target_link_libraries(h5c_daemon PUBLIC h5c_proto PkgConfig::LIBEVENT optional::SECCOMP optional::SYSTEMD)

add_executable(h5cached daemon.c main.c)
target_link_libraries(h5cached PRIVATE h5c_daemon h5c_worker)
install(TARGETS h5cached RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
