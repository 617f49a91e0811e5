set(sources
  checked_reader.cpp clock.cpp daemons.cpp election.cpp known_memory.cpp lifecycle.cpp modules.cpp
  notify.cpp offer.cpp offer_socket.cpp plan_runner.cpp record.cpp shared_file.cpp slots.cpp
  contexts.cpp filter_runner.cpp operand_loader.cpp)

set(weft_runtime_includes $<TARGET_PROPERTY:weft_ring,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:weft_filter_vm,INTERFACE_INCLUDE_DIRECTORIES>)

include(Runtimes.cmake)
weft_add_runtimes(${sources})

configure_file(include/weft/trace.h ${PROJECT_BINARY_DIR}/include/weft/trace.h COPYONLY)
install(DIRECTORY include/weft DESTINATION include COMPONENT dev)
