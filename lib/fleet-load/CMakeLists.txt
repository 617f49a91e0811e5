weft_add_library(fleet_load
  SOURCES
    call_rows.cpp carried_state.cpp chunk_files.cpp chunk_names.cpp chunk_sender.cpp event_rows.cpp
    load_plan.cpp loader.cpp loads.cpp total_rows.cpp uploader.cpp
  DEPS weft_fleet
  TESTS carried_state_test.cpp)
