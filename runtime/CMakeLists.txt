set(sources
  checked_reader.cpp clock.cpp daemons.cpp delivery.cpp election.cpp known_memory.cpp
  lifecycle.cpp modules.cpp
  notify.cpp offer.cpp offer_socket.cpp plan_runner.cpp record.cpp shared_file.cpp slots.cpp
  contexts.cpp filter_runner.cpp operand_loader.cpp vdso.cpp
  ../hw-stm/writer/model_port.cpp ../hw-stm/writer/ports.cpp ../hw-stm/writer/writer.cpp)

set(weft_runtime_includes $<TARGET_PROPERTY:weft_ring,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:weft_filter_vm,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:weft_stm_writer,INTERFACE_INCLUDE_DIRECTORIES>)

# No event on a ring or on hardware passes through these, and libweft.so is to stay under 64 KB.
set_source_files_properties(
  daemons.cpp election.cpp lifecycle.cpp modules.cpp notify.cpp offer.cpp offer_socket.cpp
  shared_file.cpp vdso.cpp ../hw-stm/writer/model_port.cpp
  PROPERTIES COMPILE_OPTIONS -Os)

include(Runtimes.cmake)
weft_add_runtimes(${sources})

configure_file(include/weft/trace.h ${PROJECT_BINARY_DIR}/include/weft/trace.h COPYONLY)
install(DIRECTORY include/weft DESTINATION include COMPONENT dev)
