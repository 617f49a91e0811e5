weft_add_library(probes
  SOURCES event_format.cpp filter_gates.cpp group_rules.cpp lttng_format.cpp payload_encoder.cpp
    probe_operands.cpp probe_table.cpp read_steps.cpp wide_floats.cpp
  DEPS weft_abi weft_filter weft_schema PkgConfig::libxxhash
  TESTS probe_table_test.cpp
  FUZZERS descriptor_fuzz.cpp)
