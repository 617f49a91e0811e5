# Chooses the main release of LLVM, and builds Weft with its Clang unless the user chose a compiler.

# The release that the user's other settings point to, or else the first that is installed.
function(weft_default_llvm_version out)
  list(JOIN WEFT_SUPPORTED_LLVM_VERSIONS "|" any)
  set(hints "${WEFT_LLVM_VERSIONS};${WEFT_LLVM_CONFIG};${LLVM_DIR};${Clang_DIR}")
  if(NOT hints MATCHES "(^|-)(${any})(/|;)")
    set(hints "")
  endif()
  set(version "${CMAKE_MATCH_2}")
  if(NOT hints)
    list(GET WEFT_SUPPORTED_LLVM_VERSIONS 0 version)
    foreach(candidate IN LISTS WEFT_SUPPORTED_LLVM_VERSIONS)
      weft_find_llvm(${candidate})
      if(LLVM${candidate}_INCLUDEDIR)
        set(version ${candidate})
        break()
      endif()
    endforeach()
  endif()
  set(${out} ${version} PARENT_SCOPE)
endfunction()

# Sets LLVM<version>_INCLUDEDIR, _BINDIR, _LIBDIR and _PREFIX, if that release's headers are there.
function(weft_find_llvm version)
  foreach(name ${WEFT_LLVM_CONFIG} ${LLVM_DIR}/../../../bin/llvm-config llvm-config-${version}
               llvm-config)
    execute_process(COMMAND ${name} --version --includedir --bindir --libdir --prefix
      OUTPUT_VARIABLE answers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    string(REPLACE "\n" ";" answers "${answers}")
    list(POP_FRONT answers release INCLUDEDIR BINDIR LIBDIR PREFIX)
    if("${release}" MATCHES "^${version}\\." AND EXISTS "${INCLUDEDIR}/clang/AST/AST.h"
       AND EXISTS "${INCLUDEDIR}/llvm/IR/Module.h")
      foreach(part INCLUDEDIR BINDIR LIBDIR PREFIX)
        set(LLVM${version}_${part} "${${part}}" PARENT_SCOPE)
      endforeach()
      return()
    endif()
  endforeach()
endfunction()

if(NOT WEFT_LLVM_VERSION)
  weft_default_llvm_version(WEFT_LLVM_VERSION)
endif()
set(WEFT_LLVM_VERSION ${WEFT_LLVM_VERSION} CACHE STRING "The release of Clang that weft-cc prefers")
set(WEFT_LLVM_VERSIONS "" CACHE STRING "Releases to build plugins for; empty: all that are installed")
set(WEFT_LLVM_CONFIG "" CACHE FILEPATH "An llvm-config that is not on the PATH")

if(NOT CMAKE_C_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE
   AND NOT DEFINED ENV{CC} AND NOT DEFINED ENV{CXX})
  find_program(WEFT_DEFAULT_CC clang-${WEFT_LLVM_VERSION})
  find_program(WEFT_DEFAULT_CXX clang++-${WEFT_LLVM_VERSION})
  if(WEFT_DEFAULT_CC AND WEFT_DEFAULT_CXX)
    set(CMAKE_C_COMPILER ${WEFT_DEFAULT_CC})
    set(CMAKE_CXX_COMPILER ${WEFT_DEFAULT_CXX})
  endif()
endif()
