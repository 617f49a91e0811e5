weft_add_library(filter
  SOURCES audit.cpp compiler.cpp diagnostic.cpp event_filter.cpp expression.cpp
    field_access.cpp filter_check.cpp lexer.cpp
  DEPS weft_base weft_filter_vm weft_schema
  TESTS event_filter_test.cpp expression_test.cpp field_access_test.cpp random_filter_test.cpp
  FUZZERS filter_fuzz.cpp)
