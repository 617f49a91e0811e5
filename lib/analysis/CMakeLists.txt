weft_add_library(analysis
  SOURCES
    call_builder.cpp call_stack.cpp function_table.cpp parked_calls.cpp selection.cpp
    trace_time.cpp
  DEPS weft_ctf weft_filter)
