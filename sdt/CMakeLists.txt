weft_add_library(sdt
  SOURCES elf_file.cpp module_files.cpp notes.cpp
    code_file.cpp frame_rule.cpp source_places.cpp stack_unwinder.cpp
  DEPS weft_recording PkgConfig::libdw PkgConfig::libelf)
target_link_libraries(weft_sdt PRIVATE PkgConfig::libxxhash)

add_subdirectory(isa)
add_subdirectory(functions)
add_subdirectory(attach)
