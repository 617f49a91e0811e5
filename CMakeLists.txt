cmake_minimum_required(VERSION 3.25)

set(WEFT_SUPPORTED_LLVM_VERSIONS 19 22)
if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  include(cmake/Subproject.cmake)
  return()
endif()

include(cmake/DefaultCompiler.cmake)
project(Weft VERSION 0.1.0 LANGUAGES C CXX ASM)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a Release build" FORCE)
endif()
option(WEFT_BUILD_TESTS "Build the unit tests and set up the lit suite" OFF)
option(WEFT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Debian's name for the target of this build.
string(REGEX REPLACE "^i.86$" i386 WEFT_TARGET ${CMAKE_SYSTEM_PROCESSOR})
string(APPEND WEFT_TARGET -linux-gnu)
# What install() gives no COMPONENT goes in the package weft-tools.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tools)

include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Targets.cmake)

add_subdirectory(lib)
add_subdirectory(runtime)
add_subdirectory(llvm-pass)
add_subdirectory(clang-plugin)
add_subdirectory(sdt)
add_subdirectory(hw-stm)
add_subdirectory(tools/cc)
add_subdirectory(tools/consumerd)
add_subdirectory(tools/relayd)
add_subdirectory(tools/tracectl)
add_subdirectory(lttng-ust)
add_subdirectory(cmake/package)
add_subdirectory(packaging)  # After all that it packs.

# All that it takes to build a traced program.
add_custom_target(weft_for_builds)
add_dependencies(weft_for_builds weft weft_static weft_plugin weft_cc weft_cxx)
foreach(cpu i386 aarch64)
  if(TARGET weft_${cpu})
    add_dependencies(weft_for_builds weft_${cpu} weft_static_${cpu})
  endif()
endforeach()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
