weft_add_library(discovery
  SOURCES exit_status.cpp listener.cpp poller.cpp process_table.cpp scanner.cpp
  DEPS weft_control weft_recording
  TESTS exit_status_test.cpp)
