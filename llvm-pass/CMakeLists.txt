set(sources
  call_probes.cpp coroutine_probes.cpp event_probes.cpp function_probes.cpp lowering.cpp
  module_data.cpp
  passes.cpp probe_spec.cpp runtime_hooks.cpp signature_guard.cpp site.cpp
  site_code.cpp site_code_aarch64.cpp site_code_i386.cpp site_code_x86_64.cpp
  tail_calls.cpp unwinding.cpp words.cpp)

foreach(version IN LISTS WEFT_LLVM_VERSIONS)
  weft_add_library(llvm_pass_${version} SOURCES ${sources} DEPS weft_abi)
  # LLVM's own symbols come from the compiler that loads the plugin.
  target_include_directories(weft_llvm_pass_${version} SYSTEM PUBLIC ${LLVM${version}_INCLUDEDIR})
  target_compile_options(weft_llvm_pass_${version} PUBLIC
    -fno-exceptions -fvisibility-inlines-hidden)
  if(NOT version STREQUAL WEFT_LLVM_VERSION)
    set_target_properties(weft_llvm_pass_${version} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
