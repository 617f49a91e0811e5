weft_add_library(wire
  SOURCES compression.cpp frame_reader.cpp messages.cpp viewer_protocol.cpp
  DEPS weft_ctf
  TESTS wire_test.cpp)
target_link_libraries(weft_wire PRIVATE PkgConfig::libzstd)

# The parsers are compiled again, instrumented.
if(WEFT_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(weft_frame_fuzz frame_fuzz.cpp compression.cpp frame_reader.cpp messages.cpp)
  add_executable(weft_viewer_fuzz viewer_fuzz.cpp viewer_protocol.cpp)
  foreach(fuzzer weft_frame_fuzz weft_viewer_fuzz)
    target_compile_options(${fuzzer} PRIVATE ${sanitizers} -O1)
    target_link_options(${fuzzer} PRIVATE ${sanitizers})
    target_link_libraries(${fuzzer} weft_wire PkgConfig::libzstd)
    set_target_properties(${fuzzer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  endforeach()
endif()
