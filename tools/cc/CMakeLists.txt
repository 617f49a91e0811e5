weft_add_library(wrapper
  SOURCES arguments.cpp build_cache.cpp installation.cpp
  TESTS arguments_test.cpp)
target_compile_definitions(weft_wrapper PRIVATE
  WEFT_LLVM_VERSION="${WEFT_LLVM_VERSION}"
  WEFT_LLVM_BINDIR="${LLVM_BINDIR}"
  WEFT_TARGET="${WEFT_TARGET}")

function(weft_add_wrapper target name driver)
  add_executable(${target} main.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE weft_wrapper)
  target_compile_definitions(${target} PRIVATE
    WEFT_NAME="${name}" WEFT_DRIVER="${driver}" WEFT_VERSION="${PROJECT_VERSION}")
  install(TARGETS ${target} DESTINATION bin COMPONENT compiler)

  # The wrapper takes the release of Clang from the name that it is called by.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  foreach(version IN LISTS WEFT_LLVM_VERSIONS)
    file(CREATE_LINK ${name} ${PROJECT_BINARY_DIR}/bin/${name}-${version} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/bin/${name}-${version}
      DESTINATION bin COMPONENT clang${version})
  endforeach()
endfunction()

weft_add_wrapper(weft_cc weft-cc clang)
weft_add_wrapper(weft_cxx weft-c++ clang++)
