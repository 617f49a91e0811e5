weft_add_library(net
  SOURCES
    address.cpp connection.cpp relay_link.cpp relay_output.cpp relay_peer.cpp relay_recording.cpp
    relay_target.cpp send_log.cpp tls.cpp
  DEPS weft_store weft_wire
  TESTS address_test.cpp)
target_link_libraries(weft_net PRIVATE OpenSSL::SSL Threads::Threads)
