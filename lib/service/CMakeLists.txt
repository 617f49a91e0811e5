weft_add_library(service
  SOURCES control_server.cpp handler.cpp service.cpp
  DEPS weft_triggers)
