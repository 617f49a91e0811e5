# Sanitizers and fuzzers, for the tools. The runtime and the plugin run inside others' programs.

set(WEFT_SANITIZE "" CACHE STRING "What -fsanitize= is given for the tools, such as address,undefined")

# Instruments `target` and all that link it.
function(weft_sanitize target)
  if(WEFT_SANITIZE)
    target_compile_options(${target} PUBLIC
      -fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only)
    target_link_options(${target} PUBLIC -fsanitize=${WEFT_SANITIZE})
  endif()
endfunction()

# weft_add_fuzzer(x_fuzz.cpp library [source...]) defines fuzz/x. The sources are compiled again,
# instrumented. The rest of `library` is so only under scripts/fuzz.
function(weft_add_fuzzer source library)
  if(NOT WEFT_BUILD_TESTS OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR CMAKE_CROSSCOMPILING OR
     WEFT_SANITIZE MATCHES thread)
    return()
  endif()
  string(REPLACE _fuzz.cpp "" name ${source})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(weft_${name}_fuzz ${source} ${ARGN})
  target_link_libraries(weft_${name}_fuzz ${library})
  target_compile_options(weft_${name}_fuzz PRIVATE ${sanitizers} -O1)
  target_link_options(weft_${name}_fuzz PRIVATE ${sanitizers})
  set_target_properties(weft_${name}_fuzz PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  if(NOT TARGET weft_fuzzers)
    add_custom_target(weft_fuzzers)
  endif()
  add_dependencies(weft_fuzzers weft_${name}_fuzz)
endfunction()
