cmake_minimum_required(VERSION 3.20)
project(h5cached VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(H5C_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(H5C_FUZZ "Instrument for libFuzzer, and build the fuzzers (needs clang)" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same bin/ and lib/ as an installation, so the library finds h5cached the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# An installed h5cached must still find a libhdf5 that is not the system's.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_compile_definitions(_GNU_SOURCE H5C_VERSION_STRING="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror)
if(H5C_SANITIZE)
  add_compile_definitions(H5C_SANITIZED)
  add_compile_options(-fsanitize=${H5C_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${H5C_SANITIZE})
endif()
if(H5C_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(proto)
add_subdirectory(server)
# It defines `open`, and so do the C library's headers under distributions' hardening flags.
set_property(SOURCE server/worker/loan.c DIRECTORY server/worker
  APPEND PROPERTY COMPILE_OPTIONS -U_FORTIFY_SOURCE)
add_subdirectory(client)
add_subdirectory(deploy)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
