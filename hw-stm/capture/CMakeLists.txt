weft_add_library(stm_capture
  SOURCES chunk_file.cpp notes.cpp packing.cpp
  DEPS weft_probes PkgConfig::libxxhash)
