# The record path must leave vector registers alone and call nothing outside this library.
add_library(weft_runtime OBJECT
  checked_reader.cpp clock.cpp daemons.cpp election.cpp entry_x86_64.S known_memory.cpp
  lifecycle.cpp modules.cpp notify.cpp offer.cpp offer_socket.cpp plan_runner.cpp record.cpp
  shared_file.cpp slots.cpp)
weft_expose_headers(weft_runtime PRIVATE)
target_include_directories(weft_runtime PRIVATE
  $<TARGET_PROPERTY:weft_ring,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(weft_runtime PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
  -O2 -mgeneral-regs-only -fno-builtin -fno-exceptions -fno-rtti
  -fno-stack-protector -fno-sanitize=all -fno-plt -fvisibility=hidden -ftls-model=initial-exec
  -fasynchronous-unwind-tables -U_FORTIFY_SOURCE>)

add_library(weft SHARED $<TARGET_OBJECTS:weft_runtime>)
add_library(weft_static STATIC $<TARGET_OBJECTS:weft_runtime>)
set_target_properties(weft weft_static PROPERTIES
  OUTPUT_NAME weft
  LINKER_LANGUAGE C
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(weft PROPERTIES
  SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libweft.map)
target_link_options(weft PRIVATE -nostartfiles -fno-sanitize=all
  LINKER:--as-needed,-z,now,-z,nodelete,-z,defs,-z,noseparate-code
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libweft.map)

configure_file(include/weft/trace.h ${PROJECT_BINARY_DIR}/include/weft/trace.h COPYONLY)
install(TARGETS weft weft_static DESTINATION lib)
install(DIRECTORY include/weft DESTINATION include)
