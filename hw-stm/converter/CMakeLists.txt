pkg_check_modules(libopencsd REQUIRED IMPORTED_TARGET libopencsd)
set(parser_sources block_judge.cpp frames.cpp record_parser.cpp timeline.cpp)
weft_add_library(stm_converter
  SOURCES ${parser_sources} capture_reader.cpp convert.cpp event_writer.cpp packet_writer.cpp
    snapshot.cpp stp_decoder.cpp
  DEPS weft_ctf weft_recording weft_stm_capture
  TESTS frames_test.cpp record_parser_test.cpp)
target_link_libraries(weft_stm_converter PRIVATE opencsd_c_api PkgConfig::libopencsd)

if(WEFT_BUILD_TESTS)
  target_link_libraries(weft_stm_converter_test weft_stm_model weft_stm_writer)
endif()

# The parsers are compiled again, instrumented.
if(WEFT_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(weft_stm_record_fuzz record_fuzz.cpp ${parser_sources} ../capture/packing.cpp)
  target_compile_options(weft_stm_record_fuzz PRIVATE ${sanitizers} -O1)
  target_link_options(weft_stm_record_fuzz PRIVATE ${sanitizers})
  target_link_libraries(weft_stm_record_fuzz weft_stm_converter)
  set_target_properties(weft_stm_record_fuzz PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endif()
