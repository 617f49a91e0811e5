add_executable(tracectl
  command.cpp
  commands.cpp
  main.cpp
)
weft_expose_headers(tracectl PRIVATE)
target_compile_definitions(tracectl PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tracectl PRIVATE
  CLI11::CLI11
  weft_base
)
install(TARGETS tracectl DESTINATION bin)
