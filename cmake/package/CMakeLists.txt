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

# A folder with only Weft's headers in it, as include/ may be /usr/include.
set(headers ${PROJECT_BINARY_DIR}/lib/weft/include)
file(MAKE_DIRECTORY ${headers})
file(CREATE_LINK ../../../include/weft ${headers}/weft SYMBOLIC)
install(DIRECTORY ${headers} DESTINATION lib/weft COMPONENT compiler)
