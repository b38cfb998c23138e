require_library(MSGPACK)
require_library(XXHASH)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(h5c_proto OBJECT ${sources})
target_include_directories(h5c_proto PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(h5c_proto SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(h5c_proto PUBLIC PkgConfig::MSGPACK Threads::Threads)
