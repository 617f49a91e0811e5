weft_add_library(stm_model
  SOURCES formatter.cpp macrocell.cpp model.cpp sink_file.cpp
  DEPS weft_abi weft_base)
