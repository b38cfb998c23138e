# Finds what the build needs, and says which package to install when something is missing.

#   Name                  pkg-config's names   Debian           RHEL, with EPEL   conda-forge
set(H5C_NEEDS_BLOSC       "blosc"              libblosc-dev     blosc-devel       blosc)
set(H5C_NEEDS_CURSES      "ncursesw"           libncurses-dev   ncurses-devel     ncurses)
set(H5C_NEEDS_DEFLATE     "libdeflate"         libdeflate-dev   libdeflate-devel  libdeflate)
set(H5C_NEEDS_HDF5        "-"                  libhdf5-dev      hdf5-devel        hdf5)
set(H5C_NEEDS_JANSSON     "jansson"            libjansson-dev   jansson-devel     jansson)
set(H5C_NEEDS_LIBEVENT    "libevent_core"      libevent-dev     libevent-devel    libevent)
set(H5C_NEEDS_LZ4         "liblz4"             liblz4-dev       lz4-devel         lz4-c)
set(H5C_NEEDS_LZF         "liblzf"             liblzf-dev       liblzf-devel      liblzf)
set(H5C_NEEDS_MSGPACK     "msgpack-c msgpack"  libmsgpack-dev   msgpack-devel     msgpack-c)
set(H5C_NEEDS_PKG_CONFIG  "-"                  pkg-config       pkgconf-pkg-config pkg-config)
set(H5C_NEEDS_PYTHON      "-"                  python3-dev      python3.11-devel  python)
set(H5C_NEEDS_SECCOMP     "libseccomp"         libseccomp-dev   libseccomp-devel  libseccomp)
set(H5C_NEEDS_SYSTEMD     "libsystemd"         libsystemd-dev   systemd-devel     -)
set(H5C_NEEDS_XXHASH      "libxxhash"          libxxhash-dev    xxhash-devel      xxhash)
set(H5C_NEEDS_ZSTD        "libzstd"            libzstd-dev      libzstd-devel     zstd)

# report_missing(NAME WHAT [ADVICE]). Configuring goes on, so that one run names all that is missing.
function(report_missing name what)
  list(GET H5C_NEEDS_${name} 1 debian)
  list(GET H5C_NEEDS_${name} 2 rhel)
  list(GET H5C_NEEDS_${name} 3 conda)
  set(conda "conda install -c conda-forge ${conda}")
  if(conda MATCHES " -$")
    set(conda "conda-forge has no package of it")
  endif()
  message(SEND_ERROR "${what} was not found. To install it:\n"
    "  Debian:  apt install ${debian}\n"
    "  RHEL:    dnf install ${rhel}    (with EPEL, and CRB or PowerTools)\n"
    "  conda:   ${conda}\n" ${ARGN})
endfunction()

# Defines PkgConfig::NAME, and the variables that pkg_search_module does.
function(find_library_named name)
  list(GET H5C_NEEDS_${name} 0 modules)
  separate_arguments(modules)
  pkg_search_module(${name} QUIET IMPORTED_TARGET GLOBAL ${modules})
  if(${name}_FOUND) # msgpack-c 6.0.1, as in Debian 13, names a folder from its prefix
    set(folders ${${name}_INCLUDE_DIRS})
    list(TRANSFORM folders PREPEND "${${name}_PREFIX}/" REGEX "^[^/]")
    set_target_properties(PkgConfig::${name} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
  endif()
endfunction()

# require_library(NAME [ADVICE])
function(require_library name)
  if(TARGET PkgConfig::${name})
    return()
  endif()
  find_library_named(${name})
  if(NOT ${name}_FOUND)
    list(GET H5C_NEEDS_${name} 0 modules)
    string(REPLACE " " " or " modules ${modules})
    report_missing(${name} ${modules} ${ARGN})
    add_library(PkgConfig::${name} INTERFACE IMPORTED GLOBAL)
  endif()
endfunction()

# Defines optional::NAME. If the library is used, that links it and defines H5C_WITH_NAME, and the
# variable H5C_HAS_NAME is true.
function(optional_library name purpose)
  set(H5C_WITH_${name} AUTO CACHE STRING "Build with ${purpose}: ON, OFF, or AUTO if it can be")
  add_library(optional::${name} INTERFACE IMPORTED GLOBAL)
  if(H5C_WITH_${name} STREQUAL AUTO)
    find_library_named(${name})
  elseif(H5C_WITH_${name})
    require_library(${name} "Or do without ${purpose}, with -DH5C_WITH_${name}=OFF.")
  endif()
  if(TARGET PkgConfig::${name})
    target_link_libraries(optional::${name} INTERFACE PkgConfig::${name})
    target_compile_definitions(optional::${name} INTERFACE H5C_WITH_${name})
    set(H5C_HAS_${name} ON CACHE INTERNAL "")
  else()
    message(STATUS "Building without ${purpose} (H5C_WITH_${name})")
    set(H5C_HAS_${name} OFF CACHE INTERNAL "")
  endif()
endfunction()

# Sets the variables that FindHDF5 does.
macro(require_hdf5)
  find_package(HDF5 1.10.8 COMPONENTS C)
  if(NOT HDF5_FOUND)
    report_missing(HDF5 "libhdf5 1.10.8 or later"
      "Or name its prefix with -DHDF5_ROOT, or build no daemon, with -DH5C_CLIENT_ONLY=ON.")
  endif()
endmacro()

# An environment's files are written by its own libhdf5, and the system's may be too old for them.
set(H5C_CONDA_PREFIX "$ENV{CONDA_PREFIX}" CACHE PATH "A conda environment to take libraries from")
if(H5C_CONDA_PREFIX)
  list(APPEND CMAKE_PREFIX_PATH ${H5C_CONDA_PREFIX})
  if(NOT HDF5_ROOT AND NOT DEFINED ENV{HDF5_ROOT} AND EXISTS ${H5C_CONDA_PREFIX}/include/hdf5.h)
    set(HDF5_ROOT ${H5C_CONDA_PREFIX})
  endif()
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig)
if(NOT PKG_CONFIG_FOUND)
  report_missing(PKG_CONFIG pkg-config)
  message(FATAL_ERROR "Nothing else can be found without it.")
endif()
