# One folder is one target. The build folder has the shape of the installed tree.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
if(WEFT_WERROR)
  add_compile_options(-Werror)
endif()

# Lets `target` and its dependants include this folder's headers as "<folder>/x.h". Each folder has
# an include path of its own, so including a folder that is not a dependency fails to compile.
function(weft_expose_headers target scope)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(root ${PROJECT_BINARY_DIR}/include-links/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

# weft_add_library(name [SOURCES file...] [DEPS target...] [TESTS file...] [FUZZERS file...])
# defines weft_<name> for the current folder, the unit test weft_<name>_test, and the fuzzers.
function(weft_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPS;TESTS;FUZZERS")
  set(target weft_${name})
  if(arg_SOURCES)
    add_library(${target} STATIC ${arg_SOURCES})
    set(scope PUBLIC)
    if(NOT name MATCHES "^llvm_pass")
      weft_sanitize(${target})
    endif()
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_link_libraries(${target} ${scope} ${arg_DEPS})
  weft_expose_headers(${target} ${scope})

  foreach(fuzzer IN LISTS arg_FUZZERS)
    weft_add_fuzzer(${fuzzer} ${target})
  endforeach()
  if(WEFT_BUILD_TESTS AND arg_TESTS)
    add_executable(${target}_test ${arg_TESTS})
    target_link_libraries(${target}_test ${target} GTest::gmock_main ${WEFT_RAPIDCHECK})
    set_target_properties(${target}_test PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    set_property(GLOBAL APPEND PROPERTY WEFT_UNIT_TESTS ${target}_test)
  endif()
endfunction()
