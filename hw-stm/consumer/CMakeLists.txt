weft_add_library(stm_consumer
  SOURCES board.cpp checkup.cpp drain.cpp drain_job.cpp set_up.cpp state.cpp stm_hardware.cpp
  DEPS weft_ctf weft_recording weft_stm_capture weft_stm_model weft_store)
