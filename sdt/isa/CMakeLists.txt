if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(WEFT_ZYDIS Zydis REQUIRED)
endif()
weft_add_library(isa
  SOURCES ${CMAKE_SYSTEM_PROCESSOR}.cpp
  DEPS weft_base ${WEFT_ZYDIS})
weft_add_fuzzer(operand_fuzz.cpp weft_isa ${CMAKE_SYSTEM_PROCESSOR}.cpp)

# AArch64's file needs nothing of that CPU, so it is tested on every machine.
if(WEFT_BUILD_TESTS)
  weft_add_library(isa_aarch64 SOURCES aarch64.cpp DEPS weft_base TESTS aarch64_test.cpp)
endif()
