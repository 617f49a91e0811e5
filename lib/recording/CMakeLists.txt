weft_add_library(recording
  SOURCES
    clock_map.cpp group_witness.cpp launch.cpp module_catalog.cpp numa.cpp offer_listener.cpp
    owner_tokens.cpp pipeline.cpp probe_directory.cpp proc_files.cpp record_command.cpp
    record_contexts.cpp record_process.cpp recorder.cpp ring_drain.cpp ring_source.cpp
    signal_watch.cpp slot_claim.cpp traced_process.cpp
  DEPS weft_probes weft_ring Threads::Threads
  TESTS clock_map_test.cpp
  FUZZERS record_fuzz.cpp)
