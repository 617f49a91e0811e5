find_package(ZLIB REQUIRED)
weft_add_library(sdt
  SOURCES
    code_file.cpp debug_files.cpp demangle.cpp elf_file.cpp frame_rule.cpp module_files.cpp notes.cpp
    process_maps.cpp source_places.cpp stack_unwinder.cpp
  DEPS weft_recording PkgConfig::libdw PkgConfig::libelf)
target_link_libraries(weft_sdt PRIVATE PkgConfig::libxxhash ZLIB::ZLIB)

# The demangler that can be stopped is only in GCC's static library. In this order, nothing else is
# taken from there.
include(CheckLibraryExists)
check_library_exists(supc++ __gcclibcxx_demangle_callback "" WEFT_HAS_DEMANGLE_CALLBACK)
if(WEFT_HAS_DEMANGLE_CALLBACK)
  target_link_libraries(weft_sdt PRIVATE -l:libstdc++.so supc++)
  set_source_files_properties(demangle.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_HAS_DEMANGLE_CALLBACK)
endif()

add_subdirectory(isa)
add_subdirectory(functions)
add_subdirectory(attach)
