add_library(weft-notify SHARED notify.cpp)
target_include_directories(weft-notify PRIVATE include)
target_link_libraries(weft-notify PRIVATE weft_control)
set_target_properties(weft-notify PROPERTIES
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_options(weft-notify PRIVATE LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libweft-notify.map)

configure_file(include/weft/notify.h ${PROJECT_BINARY_DIR}/include/weft/notify.h COPYONLY)
install(TARGETS weft-notify DESTINATION lib)
install(DIRECTORY include/weft DESTINATION include)
