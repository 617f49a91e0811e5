weft_add_library(sessions
  SOURCES domain.cpp flight_memory.cpp notification.cpp session.cpp settings.cpp user_domain.cpp
  DEPS weft_discovery weft_filter weft_store
  TESTS flight_memory_test.cpp)
