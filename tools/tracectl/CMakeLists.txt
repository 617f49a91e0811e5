add_executable(tracectl
  capture_options.cpp
  channel_commands.cpp
  command.cpp
  commands.cpp
  create_command.cpp
  describe.cpp
  event_commands.cpp
  export_command.cpp
  info_command.cpp
  lifecycle_commands.cpp
  list_command.cpp
  main.cpp
  print_command.cpp
  probe_location.cpp
  reading_command.cpp
  record_command.cpp
  relay_options.cpp
  repair_command.cpp
  report_command.cpp
  rotation_commands.cpp
  save_commands.cpp
  session_command.cpp
  session_listing.cpp
  session_text.cpp
  slowest_command.cpp
  snapshot_command.cpp
  status_commands.cpp
  top_command.cpp
  track_commands.cpp
  tree_command.cpp
  trigger_commands.cpp
  trigger_parser.cpp
  watch_command.cpp
)
weft_expose_headers(tracectl PRIVATE)
target_compile_definitions(tracectl PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tracectl PRIVATE
  CLI11::CLI11
  weft_analysis
  weft_base
  weft_control
  weft_export
  weft_net
  weft_sdt
  weft_store
)
install(TARGETS tracectl DESTINATION bin)
