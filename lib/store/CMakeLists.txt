weft_add_library(store
  SOURCES chunked_trace.cpp folder_output.cpp names.cpp null_output.cpp
  DEPS weft_ctf
  TESTS folder_output_test.cpp)
