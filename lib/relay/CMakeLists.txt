weft_add_library(relay
  SOURCES
    checkpoint.cpp event_loop.cpp folders.cpp live_feed.cpp log.cpp metrics.cpp peer.cpp sender.cpp
    server.cpp session.cpp session_table.cpp viewer.cpp
  DEPS weft_net
  TESTS session_test.cpp)
target_include_directories(weft_relay SYSTEM PRIVATE ${WEFT_ASIO_INCLUDE_DIR})
target_link_libraries(weft_relay PRIVATE Threads::Threads)
