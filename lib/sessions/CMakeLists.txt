weft_add_library(sessions
  SOURCES
    checks.cpp domain.cpp editor.cpp flight_memory.cpp notification.cpp session.cpp user_domain.cpp
  DEPS weft_discovery weft_filter weft_store
  TESTS flight_memory_test.cpp)
