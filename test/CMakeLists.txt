find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_file(WEFT_LIT lit.py PATHS ${LLVM_PREFIX}/build/utils/lit NO_DEFAULT_PATH REQUIRED)
foreach(version IN LISTS WEFT_LLVM_VERSIONS)
  string(APPEND WEFT_LLVM_BINS "'${version}': '${LLVM${version}_BINDIR}', ")
endforeach()
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_subdirectory(export)

get_property(unit_tests GLOBAL PROPERTY WEFT_UNIT_TESTS)
foreach(unit_test IN LISTS unit_tests)
  add_test(NAME ${unit_test} COMMAND ${unit_test})
  set_tests_properties(${unit_test} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endforeach()

# build/test/lit [lit's options] build/test/<path> runs a part of the suite.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/lit
  CONTENT "#!/bin/sh\nexec '${Python3_EXECUTABLE}' '${WEFT_LIT}' \"$@\"\n"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
    WORLD_EXECUTE)
add_test(NAME lit COMMAND ${CMAKE_CURRENT_BINARY_DIR}/lit -v --show-unsupported
  ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(lit PROPERTIES TIMEOUT 3000)

# What depends on the compiler runs under each other release too.
foreach(version IN LISTS WEFT_LLVM_VERSIONS)
  if(NOT version STREQUAL WEFT_LLVM_VERSION)
    add_test(NAME lit_clang_${version} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/lit -v -Dclang=${version}
      "--filter=:: (compiler|events|lttng-ust|values)/" ${CMAKE_CURRENT_BINARY_DIR})
    set_tests_properties(lit lit_clang_${version} PROPERTIES TIMEOUT 3000 RESOURCE_LOCK lit)
  endif()
endforeach()
