# What other projects' builds use to find Weft.
include(CMakePackageConfigHelpers)

set(folder ${PROJECT_BINARY_DIR}/lib/cmake/Weft)
foreach(name WeftConfig.cmake WeftInstrument.cmake WeftLink.cmake toolchain.cmake)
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

# A folder with only the runtime in it, for programs' search paths.
set(runtime ${PROJECT_BINARY_DIR}/lib/weft/runtime)
file(MAKE_DIRECTORY ${runtime})
file(CREATE_LINK ../../libweft.so.1 ${runtime}/libweft.so.1 SYMBOLIC)
install(DIRECTORY ${runtime} DESTINATION lib/weft COMPONENT compiler)

# pkg-config's name for the plugin. Meson takes any flag that ends in ".so" for a library, and puts
# linker options around it, which -Werror refuses when compiling.
set(link ${PROJECT_BINARY_DIR}/lib/weft/weft.so.link)
file(CREATE_LINK weft.so ${link} SYMBOLIC)
install(FILES ${link} DESTINATION lib/weft COMPONENT compiler)
