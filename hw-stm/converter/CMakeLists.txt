pkg_check_modules(libopencsd REQUIRED IMPORTED_TARGET libopencsd)
set(parser_sources block_judge.cpp frames.cpp record_parser.cpp thread_order.cpp timeline.cpp)
weft_add_library(stm_converter
  SOURCES ${parser_sources} capture_reader.cpp convert.cpp event_writer.cpp packet_writer.cpp
    snapshot.cpp stp_decoder.cpp
  DEPS weft_ctf weft_recording weft_stm_capture
  TESTS frames_test.cpp timeline_test.cpp record_parser_test.cpp)
target_link_libraries(weft_stm_converter PRIVATE opencsd_c_api PkgConfig::libopencsd)

if(WEFT_BUILD_TESTS)
  target_link_libraries(weft_stm_converter_test weft_stm_model weft_stm_writer)
endif()

weft_add_fuzzer(stm_record_fuzz.cpp weft_stm_converter ${parser_sources} ../capture/packing.cpp)
