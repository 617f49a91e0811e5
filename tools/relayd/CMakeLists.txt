add_executable(weft-relayd main.cpp)
target_compile_definitions(weft-relayd PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft-relayd PRIVATE CLI11::CLI11 weft_relay)
install(TARGETS weft-relayd DESTINATION bin)
