weft_add_library(ring
  SOURCES reader.cpp
  DEPS weft_abi
  TESTS ring_test.cpp)
