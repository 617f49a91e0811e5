weft_add_library(triggers
  SOURCES command_runner.cpp event_details.cpp event_watch.cpp trigger_table.cpp watch_channel.cpp
  DEPS weft_analysis weft_sessions)
