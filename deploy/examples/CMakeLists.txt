# A project of its own, as yours would be: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(h5cached_examples LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(h5cclient REQUIRED)

add_executable(mean mean.c)
target_link_libraries(mean PRIVATE h5cclient::h5cclient)

add_executable(mean_static mean.c)
target_link_libraries(mean_static PRIVATE h5cclient::h5cclient_static)

# Only the comparison needs libhdf5.
find_package(PkgConfig REQUIRED)
pkg_check_modules(HDF5 REQUIRED IMPORTED_TARGET hdf5)

add_executable(make_samples speedup/make_samples.c)
target_link_libraries(make_samples PRIVATE PkgConfig::HDF5)

add_executable(speedup speedup/speedup.c speedup/survey.c)
target_compile_definitions(speedup PRIVATE _GNU_SOURCE)
target_link_libraries(speedup PRIVATE h5cclient::h5cclient PkgConfig::HDF5)
