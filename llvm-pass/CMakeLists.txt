weft_add_library(llvm_pass
  SOURCES
    call_probes.cpp coroutine_probes.cpp event_probes.cpp function_probes.cpp lowering.cpp
    module_data.cpp
    passes.cpp probe_spec.cpp runtime_hooks.cpp signature_guard.cpp site.cpp
    site_code.cpp site_code_aarch64.cpp site_code_i386.cpp site_code_x86_64.cpp
    tail_calls.cpp unwinding.cpp words.cpp
  DEPS weft_abi)
# LLVM's own symbols come from the compiler that loads the plugin.
target_include_directories(weft_llvm_pass SYSTEM PUBLIC ${LLVM_INCLUDEDIR})
target_compile_options(weft_llvm_pass PUBLIC -fno-exceptions -fvisibility-inlines-hidden)
