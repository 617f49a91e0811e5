# weft.so is what users name. It loads the plugin that was built for the Clang that it finds itself in.
add_library(weft_clang MODULE
  annotations.cpp call_selection.cpp event_reader.cpp event_specs.cpp function_specs.cpp library_types.cpp
  module_marker.cpp names.cpp options.cpp plugin.cpp selection_list.cpp type_table.cpp values.cpp)
weft_expose_headers(weft_clang PRIVATE)
target_include_directories(weft_clang PRIVATE
  $<TARGET_PROPERTY:weft_base,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(weft_clang PRIVATE weft_llvm_pass)
set_target_properties(weft_clang PROPERTIES OUTPUT_NAME weft-clang-${WEFT_LLVM_VERSION})

# Build caches look only at weft.so, so it must change whenever the plugin does.
add_custom_command(OUTPUT plugin_hash.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:weft_clang> -DOUTPUT=plugin_hash.c
    -P ${PROJECT_SOURCE_DIR}/cmake/WriteHash.cmake
  DEPENDS weft_clang)
add_library(weft_plugin MODULE loader.cpp ${CMAKE_CURRENT_BINARY_DIR}/plugin_hash.c)
target_compile_definitions(weft_plugin PRIVATE WEFT_LLVM_VERSION="${WEFT_LLVM_VERSION}")
set_target_properties(weft_plugin PROPERTIES OUTPUT_NAME weft)

set_target_properties(weft_clang weft_plugin PROPERTIES
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)
install(TARGETS weft_clang weft_plugin DESTINATION lib/weft)
