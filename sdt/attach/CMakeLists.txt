pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)
find_program(WEFT_BPF_CLANG NAMES clang HINTS ${LLVM_BINDIR} REQUIRED)

# The system's headers, but not its libc's, serve the BPF target too.
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system)
foreach(can_sleep 0 1)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/probe${can_sleep}.bpf)
  add_custom_command(OUTPUT ${object}.inc
    COMMAND ${WEFT_BPF_CLANG} --target=bpf -mcpu=v3 -O2 -g -Wall -Werror ${system} ${libbpf_CFLAGS}
      -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
      -DWEFT_TARGET_${CMAKE_SYSTEM_PROCESSOR} -DWEFT_CAN_SLEEP=${can_sleep}
      -c ${CMAKE_CURRENT_SOURCE_DIR}/probe.bpf.c -o ${object}.o
    COMMAND ${CMAKE_COMMAND} -DINPUT=${object}.o -DOUTPUT=${object}.inc
      -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteBytes.cmake
    BYPRODUCTS ${object}.o
    DEPENDS probe.bpf.c program_tables.h ../isa/bpf_registers.h WriteBytes.cmake
    VERBATIM)
  list(APPEND programs ${object}.inc)
endforeach()

execute_process(
  COMMAND ${WEFT_BPF_CLANG} --target=${CMAKE_SYSTEM_PROCESSOR}-linux-gnu ${system} -dM -E
    -include asm/unistd.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" names "${macros}")
list(FILTER names EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM names REPLACE "#define __NR_(.+)" "{\"\\1\", __NR_\\1},")
list(JOIN names "\n" names)
file(CONFIGURE OUTPUT system_call_names.inc CONTENT "${names}\n")

weft_add_library(attach
  SOURCES
    checkup.cpp child_gate.cpp event_writer.cpp kernel_features.cpp kernel_symbols.cpp links.cpp
    probe_source.cpp probe_spec.cpp program.cpp recorded_probes.cpp request_list.cpp
    site_catalog.cpp system_calls.cpp ${programs}
  DEPS weft_filter weft_functions PkgConfig::libbpf Threads::Threads)
target_include_directories(weft_attach PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
