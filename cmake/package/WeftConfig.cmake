# find_package(Weft): the imported targets, and weft_instrument(). docs/cmake.md is the manual.
if(CMAKE_VERSION VERSION_LESS 3.19)
  set(Weft_FOUND FALSE)
  set(Weft_NOT_FOUND_MESSAGE "Weft needs CMake 3.19 or later. With this one, use CC=weft-cc.")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.19)
include("${CMAKE_CURRENT_LIST_DIR}/WeftTree.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/WeftInstrument.cmake")

function(_weft_import_targets)
  _weft_prefix(prefix)
  _weft_library_folder(folder "")
  add_library(Weft::headers INTERFACE IMPORTED GLOBAL)
  set_target_properties(Weft::headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")

  add_library(Weft::weft SHARED IMPORTED GLOBAL)
  set_target_properties(Weft::weft PROPERTIES
    IMPORTED_LOCATION "${folder}/libweft.so.1"
    IMPORTED_SONAME libweft.so.1
    INTERFACE_LINK_LIBRARIES Weft::headers)
  add_library(Weft::weft_static STATIC IMPORTED GLOBAL)
  set_target_properties(Weft::weft_static PROPERTIES
    IMPORTED_LOCATION "${folder}/libweft.a"
    INTERFACE_LINK_LIBRARIES Weft::headers)

  add_library(Weft::plugin MODULE IMPORTED GLOBAL)
  set_target_properties(Weft::plugin PROPERTIES IMPORTED_LOCATION "${prefix}/lib/weft/weft.so")
  add_executable(Weft::tracectl IMPORTED GLOBAL)
  set_target_properties(Weft::tracectl PROPERTIES IMPORTED_LOCATION "${prefix}/bin/tracectl")
endfunction()

if(NOT TARGET Weft::weft)
  _weft_import_targets()
endif()
_weft_prefix(Weft_PREFIX)
_weft_clang_versions(Weft_CLANG_VERSIONS)
cmake_policy(POP)
