require_library(DEFLATE)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
list(FILTER sources EXCLUDE REGEX ^decode/codec_) # add_codec chooses among those
add_library(h5c_client OBJECT ${sources} decode/codec_builtin.c)
target_include_directories(h5c_client PUBLIC ../include)
target_link_libraries(h5c_client PUBLIC h5c_proto PkgConfig::DEFLATE ${CMAKE_DL_LIBS})
file(RELATIVE_PATH bindir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_source_files_properties(daemon/install.c PROPERTIES COMPILE_DEFINITIONS
  "H5C_BINDIR_FROM_LIBDIR=\"${bindir_from_libdir}\";H5C_INSTALLED_BINDIR=\"${CMAKE_INSTALL_FULL_BINDIR}\"")
if(NOT H5C_SANITIZE)
  # Their loops are written for the vectorizer.
  set_source_files_properties(decode/codec_builtin.c decode/numbers.c decode/transpose.c
    PROPERTIES COMPILE_OPTIONS -O3)
endif()

# add_codec(NAME [LINKS | LOADS]), for one that needs the library of that name. Of a library
# that the codec loads by itself, only the header and the folder are needed.
function(add_codec name)
  cmake_parse_arguments(codec "LINKS;LOADS" "" "" ${ARGN})
  option(H5C_WITH_${name} "Decode the ${name} filter in the reader, instead of having it served" ON)
  if(NOT H5C_WITH_${name})
    return()
  endif()
  string(TOLOWER decode/codec_${name}.c source)
  target_sources(h5c_client PRIVATE ${source})
  target_compile_definitions(h5c_client PRIVATE H5C_WITH_${name})
  if(codec_LINKS OR codec_LOADS)
    require_library(${name} "Or do without, with -DH5C_WITH_${name}=OFF.")
  endif()
  if(codec_LINKS)
    target_link_libraries(h5c_client PUBLIC PkgConfig::${name})
    set(codec_libraries ${codec_libraries} ${name} PARENT_SCOPE)
  elseif(codec_LOADS)
    target_link_directories(h5c_client PUBLIC ${${name}_LIBRARY_DIRS}) # for the run path
    target_include_directories(h5c_client SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
  endif()
endfunction()

add_codec(BITSHUFFLE)
add_codec(BLOSC LOADS)
add_codec(LZ4 LINKS)
add_codec(LZF LOADS)
add_codec(ZSTD LINKS)

# link_library_into(MODULE). Between system calls, a warm read waits mostly for its own code to be
# fetched. So the modules share a second build of the library, which is optimised as they are linked.
add_library(h5c_whole OBJECT EXCLUDE_FROM_ALL)
foreach(property SOURCES COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
  set_property(TARGET h5c_whole PROPERTY ${property}
    $<TARGET_PROPERTY:h5c_client,${property}> $<TARGET_PROPERTY:h5c_proto,${property}>)
endforeach()
set_target_properties(h5c_whole PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(h5c_whole PUBLIC h5c_client)
target_compile_options(h5c_whole PUBLIC -flto)
target_link_options(h5c_whole INTERFACE -flto -flto-partition=one)
function(link_library_into module)
  if(H5C_SANITIZE OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
    target_link_libraries(${module} PRIVATE h5c_client h5c_proto)
  else()
    target_link_libraries(${module} PRIVATE h5c_whole)
  endif()
endfunction()

add_library(h5cclient SHARED)
target_link_libraries(h5cclient PRIVATE h5c_client h5c_proto)
target_include_directories(h5cclient INTERFACE ../include ${PROJECT_SOURCE_DIR}/proto/include)
# nodelete: a thread of the library's may outlive a dlclose.
target_link_options(h5cclient PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(h5cclient PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# One object in which only the public names are global, so that none can clash with a program's.
set(archive ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/libh5cclient.a)
set(objects $<TARGET_OBJECTS:h5c_client> $<TARGET_OBJECTS:h5c_proto>)
add_custom_command(OUTPUT ${archive}
  COMMAND ${CMAKE_LINKER} -r -o h5cclient.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=h5c_* h5cclient.o
  COMMAND ${CMAKE_AR} rcs ${archive} h5cclient.o
  DEPENDS h5c_client h5c_proto ${objects}
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(h5cclient_static ALL DEPENDS ${archive})

# What a program that links the archive needs too. Some of it may lie where no linker looks.
foreach(name DEFLATE ${codec_libraries} MSGPACK)
  list(APPEND folders ${${name}_LIBRARY_DIRS})
  list(APPEND libraries ${${name}_LIBRARIES})
endforeach()
list(REMOVE_DUPLICATES folders)
list(FILTER folders EXCLUDE REGEX "^(/usr)?/lib")
list(TRANSFORM folders REPLACE "(.+)" "-L\\1;-Wl,-rpath,\\1")
list(APPEND libraries ${CMAKE_DL_LIBS})
list(TRANSFORM libraries PREPEND -l)
set(H5C_STATIC_LIBS ${folders} ${libraries} PARENT_SCOPE)
