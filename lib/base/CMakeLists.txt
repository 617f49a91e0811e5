weft_add_library(base
  SOURCES file.cpp mapping.cpp terminal_text.cpp units.cpp
  DEPS fmt::fmt tl::expected
  TESTS glob_test.cpp terminal_text_test.cpp units_test.cpp)
