# What other projects' builds use to find Weft.
include(CMakePackageConfigHelpers)

set(folder ${PROJECT_BINARY_DIR}/lib/cmake/Weft)
foreach(name WeftConfig.cmake WeftInstrument.cmake toolchain.cmake)
  configure_file(${name} ${folder}/${name} COPYONLY)
endforeach()
configure_file(WeftTree.cmake.in ${folder}/WeftTree.cmake @ONLY)
write_basic_package_version_file(${folder}/WeftConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY ${folder} DESTINATION lib/cmake COMPONENT compiler)

list(JOIN WEFT_LLVM_VERSIONS " or " WEFT_LLVM_CHOICES)
configure_file(weft.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft.pc
  DESTINATION lib/pkgconfig COMPONENT compiler)
