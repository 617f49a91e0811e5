weft_add_library(schema
  SOURCES context.cpp context_layout.cpp context_text.cpp
    declarations.cpp event_class.cpp event_rule.cpp
    event_selector.cpp event_shape.cpp log_message.cpp number_text.cpp
    value.cpp value_json.cpp value_text.cpp
  DEPS weft_base
  TESTS event_selector_test.cpp value_test.cpp)
