weft_add_library(sdt
  SOURCES elf_file.cpp module_files.cpp notes.cpp
    code_file.cpp frame_rule.cpp source_places.cpp stack_unwinder.cpp
  DEPS weft_recording PkgConfig::libdw PkgConfig::libelf)
target_link_libraries(weft_sdt PRIVATE PkgConfig::libxxhash)

# The given sources are compiled again, instrumented.
function(weft_add_parser_fuzzer name library)
  if(WEFT_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    add_executable(weft_${name} ${name}.cpp ${ARGN})
    target_compile_options(weft_${name} PRIVATE ${sanitizers} -O1)
    target_link_options(weft_${name} PRIVATE ${sanitizers})
    target_link_libraries(weft_${name} ${library})
    set_target_properties(weft_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  endif()
endfunction()

add_subdirectory(isa)
add_subdirectory(functions)
add_subdirectory(attach)
