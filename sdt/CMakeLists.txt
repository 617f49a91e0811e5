weft_add_library(sdt
  SOURCES elf_file.cpp module_files.cpp notes.cpp
  DEPS weft_recording PkgConfig::libelf)
