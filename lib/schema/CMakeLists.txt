weft_add_library(schema
  SOURCES event_class.cpp event_selector.cpp event_shape.cpp
  DEPS weft_base
  TESTS event_selector_test.cpp)
