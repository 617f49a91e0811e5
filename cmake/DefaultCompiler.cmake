# Builds Weft with the Clang that its plugin is for, unless the user chose a compiler.
set(WEFT_LLVM_VERSION 19 CACHE STRING "Major version of the LLVM that the plugin is built for")

if(NOT CMAKE_C_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE
   AND NOT DEFINED ENV{CC} AND NOT DEFINED ENV{CXX})
  find_program(WEFT_DEFAULT_CC clang-${WEFT_LLVM_VERSION})
  find_program(WEFT_DEFAULT_CXX clang++-${WEFT_LLVM_VERSION})
  if(WEFT_DEFAULT_CC AND WEFT_DEFAULT_CXX)
    set(CMAKE_C_COMPILER ${WEFT_DEFAULT_CC})
    set(CMAKE_CXX_COMPILER ${WEFT_DEFAULT_CXX})
  endif()
endif()
