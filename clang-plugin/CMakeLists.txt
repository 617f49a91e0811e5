set(sources
  annotations.cpp call_selection.cpp event_reader.cpp event_specs.cpp function_specs.cpp
  library_types.cpp lttng_event_reader.cpp module_marker.cpp names.cpp options.cpp plugin.cpp
  selection_list.cpp type_table.cpp values.cpp)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)

foreach(version IN LISTS WEFT_LLVM_VERSIONS)
  set(target weft_clang_${version})
  add_library(${target} MODULE ${sources})
  weft_expose_headers(${target} PRIVATE)
  target_include_directories(${target} PRIVATE
    $<TARGET_PROPERTY:weft_base,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE weft_llvm_pass_${version})
  # The same define for every release, in place of one made from the target's name.
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME weft-clang-${version} DEFINE_SYMBOL weft_clang_EXPORTS)
  if(NOT version STREQUAL WEFT_LLVM_VERSION)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  install(TARGETS ${target} DESTINATION lib/weft COMPONENT clang${version})
endforeach()

# weft.so is what users name. It loads the plugin that was built for the Clang that it finds itself
# in. Build caches look only at weft.so, so it must change whenever the plugin does.
add_custom_command(OUTPUT plugin_hash.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:weft_clang_${WEFT_LLVM_VERSION}>
    -DOUTPUT=plugin_hash.c -P ${PROJECT_SOURCE_DIR}/cmake/WriteHash.cmake
  DEPENDS weft_clang_${WEFT_LLVM_VERSION}
  VERBATIM)
add_library(weft_plugin MODULE loader.cpp ${CMAKE_CURRENT_BINARY_DIR}/plugin_hash.c)
set_target_properties(weft_plugin PROPERTIES PREFIX "" OUTPUT_NAME weft)
install(TARGETS weft_plugin DESTINATION lib/weft COMPONENT compiler)
