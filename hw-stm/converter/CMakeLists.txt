pkg_check_modules(libopencsd REQUIRED IMPORTED_TARGET libopencsd)
set(parser_sources block_judge.cpp frames.cpp record_parser.cpp timeline.cpp)
weft_add_library(stm_converter
  SOURCES ${parser_sources} capture_reader.cpp convert.cpp event_writer.cpp packet_writer.cpp
    snapshot.cpp stp_decoder.cpp
  DEPS weft_ctf weft_recording weft_stm_capture
  )
target_link_libraries(weft_stm_converter PRIVATE opencsd_c_api PkgConfig::libopencsd)
