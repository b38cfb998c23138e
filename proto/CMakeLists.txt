pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(h5c_proto OBJECT ${sources})
target_include_directories(h5c_proto PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(h5c_proto SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(h5c_proto PUBLIC PkgConfig::MSGPACK Threads::Threads)
