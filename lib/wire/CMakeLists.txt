weft_add_library(wire
  SOURCES compression.cpp frame_reader.cpp messages.cpp viewer_protocol.cpp
  DEPS weft_ctf
  TESTS wire_test.cpp)
target_link_libraries(weft_wire PRIVATE PkgConfig::libzstd)

weft_add_fuzzer(frame_fuzz.cpp weft_wire compression.cpp frame_reader.cpp messages.cpp)
weft_add_fuzzer(viewer_fuzz.cpp weft_wire viewer_protocol.cpp)
