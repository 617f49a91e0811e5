find_package(pugixml REQUIRED)
weft_add_library(control
  SOURCES
    attribute_values.cpp client.cpp connection.cpp log_levels.cpp messages.cpp paths.cpp
    saved_files.cpp saved_session_parser.cpp saved_session_writer.cpp
  DEPS weft_abi weft_net weft_schema
  TESTS messages_test.cpp saved_sessions_test.cpp
  FUZZERS control_fuzz.cpp)
target_link_libraries(weft_control PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
