foreach(language cc c++)
  string(REPLACE "+" "x" target weft_${language})
  string(REPLACE "cc" "clang" compiler ${language})
  string(REPLACE "c++" "clang++" compiler ${compiler})
  add_executable(${target} main.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME weft-${language})
  target_compile_definitions(${target} PRIVATE
    WEFT_COMPILER="${compiler}-${WEFT_LLVM_VERSION}"
    WEFT_COMPILER_PATH="${LLVM_BINDIR}/${compiler}")
  install(TARGETS ${target} DESTINATION bin)
endforeach()
