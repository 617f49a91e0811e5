# `cpack` in the build folder makes a tarball and, with dpkg-dev, Debian's packages.

set(CPACK_PACKAGE_NAME weft)
set(CPACK_PACKAGE_CONTACT "The Weft project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tracer for C and C++ programs")
set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-${WEFT_TARGET})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_GENERATOR TGZ)
find_program(WEFT_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WEFT_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(REPLACE "x86_64" amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE "aarch64" arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})

# The package of an install() component. Libraries that its files need are added to `depends`.
macro(weft_add_package component name depends description)
  string(TOUPPER ${component} key)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name})
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "${depends}")
  set(CPACK_DEBIAN_${key}_DESCRIPTION "${description}")
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
    DESTINATION share/doc/${name} RENAME copyright COMPONENT ${component})
endmacro()

# For a package with a library that programs link. CPack's own list would include the plugins.
macro(weft_add_shlibs component line)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${component})
  file(CONFIGURE OUTPUT ${folder}/shlibs CONTENT "${line} (>= ${PROJECT_VERSION})\n")
  file(CONFIGURE OUTPUT ${folder}/triggers CONTENT "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_${component}_PACKAGE_CONTROL_EXTRA ${folder}/shlibs ${folder}/triggers)
endmacro()
weft_add_shlibs(RUNTIME "libweft 1 libweft1")
weft_add_shlibs(TOOLS "libweft-notify 1 weft-tools")

set(same "(= ${PROJECT_VERSION})")
weft_add_package(runtime libweft1 "" "The library that a traced program needs. It needs only libc.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
weft_add_package(dev libweft-dev "libweft1 ${same}" "The header and the static runtime.")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)

set(plugins "")
foreach(version IN LISTS WEFT_LLVM_VERSIONS)
  weft_add_package(clang${version} weft-clang-${version} "clang-${version}, weft-compiler ${same}"
    "The plugin for Clang ${version}.")
  list(APPEND plugins "weft-clang-${version} ${same}")
endforeach()
list(JOIN plugins " | " any_plugin)
weft_add_package(compiler weft-compiler "libweft-dev ${same}"
  "weft-cc, weft-c++, the files for CMake and pkg-config, and the headers for LTTng-UST's programs.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS "${any_plugin}")

weft_add_package(tools weft-tools "" "tracectl and the daemons, which record and read traces.")
set(CPACK_DEBIAN_TOOLS_PACKAGE_RECOMMENDS libcurl4)  # Opened only to reach ClickHouse.
set(CPACK_DEBIAN_TOOLS_PACKAGE_SUGGESTS babeltrace2)
weft_add_package(whole weft "${any_plugin}, weft-tools ${same}"
  "The manual, and all that it takes to build, record and read a traced program.")

if(TARGET weft_i386)
  weft_add_package(i386 libweft-i386-cross "libc6-i386" "The runtime for x86-32 programs.")
  set(CPACK_DEBIAN_I386_PACKAGE_RECOMMENDS "libc6-dev-i386, lib32gcc-12-dev")
endif()
if(TARGET weft_aarch64)
  weft_add_package(aarch64 libweft-arm64-cross "" "The runtime for AArch64 programs.")
  set(CPACK_DEBIAN_AARCH64_PACKAGE_SUGGESTS "libc6-dev-arm64-cross")
endif()
set(CPACK_DEBIAN_I386_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_AARCH64_PACKAGE_SHLIBDEPS OFF)

include(CPack)
