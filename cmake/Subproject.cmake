# Under add_subdirectory() or FetchContent, Weft is built as a project of its own, in tree/. So the
# other project's flags, build type, standard library and target names have no effect on it.

set(tree ${CMAKE_CURRENT_BINARY_DIR}/tree)
set(settings -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM})
foreach(name CMAKE_C_COMPILER_LAUNCHER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_PREFIX_PATH
             WEFT_LLVM_CONFIG LLVM_DIR)
  if(${name})
    string(REPLACE ";" "\\;" value "${${name}}")
    list(APPEND settings "-D${name}=${value}")
  endif()
endforeach()
# One plugin is enough: that for the project's compiler.
set(plugin "")
string(REGEX MATCH "^[0-9]+" major "${CMAKE_CXX_COMPILER_VERSION}${CMAKE_C_COMPILER_VERSION}")
if("${CMAKE_CXX_COMPILER_ID}${CMAKE_C_COMPILER_ID}" MATCHES "^Clang"
   AND major IN_LIST WEFT_SUPPORTED_LLVM_VERSIONS)
  list(APPEND settings -DWEFT_LLVM_VERSION=${major} -DWEFT_LLVM_VERSIONS=${major})
  set(plugin ${tree}/lib/weft/weft-clang-${major}.so)
endif()
string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")

set(unset "")
foreach(name CC CXX CFLAGS CXXFLAGS ASMFLAGS LDFLAGS CMAKE_BUILD_TYPE CMAKE_TOOLCHAIN_FILE)
  list(APPEND unset --unset=${name})
endforeach()
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env ${unset}
    ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_SOURCE_DIR} -B ${tree} -G ${generator} ${settings}
  OUTPUT_QUIET
  COMMAND_ERROR_IS_FATAL ANY)
foreach(folder bin include lib)
  file(CREATE_LINK tree/${folder} ${CMAKE_CURRENT_BINARY_DIR}/${folder} SYMBOLIC)
endforeach()

# Make would otherwise run one job at a time.
cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
set(build ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS ${CMAKE_COMMAND} --build ${tree} -j ${jobs})
add_custom_target(weft_compiler
  COMMAND ${build} --target weft_for_builds
  BYPRODUCTS ${tree}/lib/weft/weft.so ${tree}/lib/libweft.so.1 ${tree}/lib/libweft.a
    ${plugin}
  COMMENT "Building Weft's plugin and runtime"
  USES_TERMINAL VERBATIM)
add_custom_target(weft_tools ALL
  COMMAND ${build}
  BYPRODUCTS ${tree}/bin/tracectl
  COMMENT "Building Weft's tools"
  USES_TERMINAL VERBATIM)
add_dependencies(weft_tools weft_compiler)

include(${tree}/lib/cmake/Weft/WeftConfig.cmake)
foreach(target Weft::weft Weft::weft_static Weft::plugin)
  add_dependencies(${target} weft_compiler)
endforeach()
add_dependencies(Weft::tracectl weft_tools)
set(Weft_DIR ${tree}/lib/cmake/Weft CACHE PATH "The folder of WeftConfig.cmake" FORCE)
