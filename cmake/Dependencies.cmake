find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
find_package(CLI11 REQUIRED)
find_path(WEFT_PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(libxxhash REQUIRED IMPORTED_TARGET libxxhash)

find_program(WEFT_LLVM_CONFIG NAMES llvm-config-${WEFT_LLVM_VERSION} llvm-config
  DOC "llvm-config of the LLVM that the plugin is built for")
if(WEFT_LLVM_CONFIG)
  foreach(query version includedir bindir libdir prefix)
    string(TOUPPER ${query} name)
    execute_process(COMMAND ${WEFT_LLVM_CONFIG} --${query} OUTPUT_VARIABLE LLVM_${name}
      OUTPUT_STRIP_TRAILING_WHITESPACE)
  endforeach()
endif()
if(NOT LLVM_VERSION MATCHES "^${WEFT_LLVM_VERSION}\\."
   OR NOT EXISTS ${LLVM_INCLUDEDIR}/clang/AST/AST.h)
  message(FATAL_ERROR "Weft needs the headers of LLVM and Clang ${WEFT_LLVM_VERSION}. Run "
    "scripts/install-packages, or set WEFT_LLVM_CONFIG to that release's llvm-config.")
endif()

if(WEFT_BUILD_TESTS)
  find_package(GTest REQUIRED)
  find_library(WEFT_RAPIDCHECK rapidcheck REQUIRED)
endif()
