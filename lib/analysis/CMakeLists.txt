weft_add_library(analysis
  SOURCES
    argument_path.cpp live_report.cpp live_table.cpp
    call_builder.cpp call_outline.cpp call_stack.cpp call_text.cpp class_table.cpp
    duration_histogram.cpp event_printer.cpp function_report.cpp function_table.cpp
    open_calls.cpp packet_merger.cpp parked_calls.cpp report_table.cpp selection.cpp short_name.cpp
    slow_call_filter.cpp slowest_calls.cpp slowest_text.cpp spill_log.cpp text_output.cpp
    trace_summary.cpp trace_time.cpp tree_text.cpp
  DEPS weft_ctf weft_filter
  TESTS
    call_builder_test.cpp duration_histogram_test.cpp random_calls_test.cpp short_name_test.cpp
    trace_time_test.cpp
  FUZZERS trace_fuzz.cpp)
