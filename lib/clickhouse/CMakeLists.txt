weft_add_library(clickhouse
  SOURCES client.cpp endpoint.cpp http.cpp sql.cpp
  DEPS weft_base
  TESTS endpoint_test.cpp sql_test.cpp)
# Only libcurl's headers: http.cpp opens the library when it is first needed.
find_path(WEFT_CURL_INCLUDE_DIR curl/curl.h REQUIRED)
target_include_directories(weft_clickhouse SYSTEM PRIVATE ${WEFT_CURL_INCLUDE_DIR})
target_link_libraries(weft_clickhouse PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
