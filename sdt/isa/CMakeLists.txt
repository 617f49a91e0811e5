if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(WEFT_ZYDIS Zydis REQUIRED)
endif()
weft_add_library(isa
  SOURCES ${CMAKE_SYSTEM_PROCESSOR}.cpp
  DEPS weft_base ${WEFT_ZYDIS})
