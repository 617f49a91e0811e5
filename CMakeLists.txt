cmake_minimum_required(VERSION 3.25)

include(cmake/DefaultCompiler.cmake)
project(Weft VERSION 0.1.0 LANGUAGES C CXX ASM)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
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

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(lib)
add_subdirectory(tools/tracectl)
if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
