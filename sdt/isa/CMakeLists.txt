if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(WEFT_ZYDIS Zydis REQUIRED)
endif()
set(cpu ${CMAKE_SYSTEM_PROCESSOR})
weft_add_library(isa
  SOURCES ${cpu}_convention.cpp ${cpu}_decoding.cpp ${cpu}_sdt.cpp
  DEPS weft_base ${WEFT_ZYDIS})
weft_add_fuzzer(operand_fuzz.cpp weft_isa ${cpu}_sdt.cpp)

# AArch64's files need nothing of that CPU, so they are tested on every machine.
if(WEFT_BUILD_TESTS)
  weft_add_library(isa_aarch64
    SOURCES aarch64_convention.cpp aarch64_decoding.cpp aarch64_sdt.cpp
    DEPS weft_base
    TESTS aarch64_test.cpp)
endif()
