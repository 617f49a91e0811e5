add_executable(tracectl
  capture_options.cpp
  command.cpp
  commands.cpp
  describe.cpp
  export_command.cpp
  info_command.cpp
  list_command.cpp
  main.cpp
  print_command.cpp
  reading_command.cpp
  record_command.cpp
  relay_options.cpp
  repair_command.cpp
  report_command.cpp
  slowest_command.cpp
  top_command.cpp
  tree_command.cpp
)
weft_expose_headers(tracectl PRIVATE)
target_compile_definitions(tracectl PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tracectl PRIVATE
  CLI11::CLI11
  weft_analysis
  weft_base
  weft_export
  weft_net
  weft_sdt
)
install(TARGETS tracectl DESTINATION bin)
