# libweft for this machine's CPU, in lib, and for others, in lib/<CPU>-linux-gnu.

include(CheckCXXSourceCompiles)

set(WEFT_OTHER_CPUS auto CACHE STRING
  "Other CPUs to build libweft for: a list of i386 and aarch64, or auto for all that can be")

# With so few registers, unrolled loops are only longer.
set(weft_flags_i386 -D_FILE_OFFSET_BITS=64 -fno-unroll-loops)
# libgcc's atomics choose their instructions in a constructor, and lack branch target marks.
set(weft_flags_aarch64 -ffixed-x18 -mbranch-protection=standard -mno-outline-atomics)
set(weft_target_i386 -m32)
set(weft_target_aarch64 --target=aarch64-linux-gnu)

# Defines the libraries weft<suffix> and weft_static<suffix>.
function(weft_add_runtime cpu suffix folder target_flags)
  set(objects weft_runtime${suffix})
  add_library(${objects} OBJECT ${ARGN} entry_${cpu}.S)
  weft_expose_headers(${objects} PRIVATE)
  target_include_directories(${objects} PRIVATE ${weft_runtime_includes})
  # The record path must leave vector registers alone and call nothing outside this library.
  target_compile_options(${objects} PRIVATE ${target_flags} $<$<COMPILE_LANGUAGE:CXX>:
    -O2 -mgeneral-regs-only -fno-builtin -fno-exceptions -fno-rtti
    -fno-stack-protector -fno-sanitize=all -fno-plt -fvisibility=hidden -ftls-model=initial-exec
    -fasynchronous-unwind-tables -U_FORTIFY_SOURCE ${weft_flags_${cpu}}>)

  add_library(weft${suffix} SHARED $<TARGET_OBJECTS:${objects}>)
  add_library(weft_static${suffix} STATIC $<TARGET_OBJECTS:${objects}>)
  set_target_properties(weft${suffix} weft_static${suffix} PROPERTIES
    OUTPUT_NAME weft
    LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  set_target_properties(weft${suffix} PROPERTIES
    SOVERSION 1
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libweft.map)
  target_link_options(weft${suffix} PRIVATE ${target_flags} -nostartfiles -fno-sanitize=all
    LINKER:--as-needed,-z,now,-z,nodelete,-z,defs,-z,noseparate-code
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libweft.map)
  if(suffix)
    install(TARGETS weft${suffix} weft_static${suffix} DESTINATION ${folder} COMPONENT ${cpu})
    set_target_properties(${objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  else()
    install(TARGETS weft weft_static
      LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT dev
      ARCHIVE DESTINATION lib COMPONENT dev)
  endif()
endfunction()

# Whether the compiler, with the flags of this build, has the CPU's headers, libc and linker.
function(weft_can_build_for cpu result)
  set(CMAKE_REQUIRED_FLAGS ${weft_target_${cpu}})
  set(CMAKE_REQUIRED_LINK_OPTIONS -fno-sanitize=all)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("
    #include <sys/rseq.h>
    #include <cerrno>
    #ifndef __${cpu}__
    #error
    #endif
    int main() {}" WEFT_CAN_BUILD_FOR_${cpu})
  set(${result} ${WEFT_CAN_BUILD_FOR_${cpu}} PARENT_SCOPE)
  if(NOT WEFT_CAN_BUILD_FOR_${cpu})
    unset(WEFT_CAN_BUILD_FOR_${cpu} CACHE)  # Look again once packages have been installed.
  endif()
endfunction()

function(weft_add_runtimes)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(FATAL_ERROR "Weft's tools run on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR} "
      "with pointers of ${CMAKE_SIZEOF_VOID_P} bytes. An x86-64 build also serves x86-32 programs.")
  endif()
  weft_add_runtime(${CMAKE_SYSTEM_PROCESSOR} "" lib "" ${ARGN})

  set(others ${WEFT_OTHER_CPUS})
  if(others STREQUAL "auto")
    set(others i386 aarch64)
  endif()
  list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
  foreach(cpu IN LISTS others)
    if(NOT DEFINED weft_target_${cpu})
      message(FATAL_ERROR "WEFT_OTHER_CPUS names '${cpu}'; write i386, aarch64, auto or nothing.")
    endif()
    weft_can_build_for(${cpu} possible)
    if(possible)
      weft_add_runtime(${cpu} _${cpu} lib/${cpu}-linux-gnu ${weft_target_${cpu}} ${ARGN})
    elseif(WEFT_OTHER_CPUS STREQUAL "auto")
      message(STATUS "No libweft for ${cpu}: its libraries are not installed")
    else()
      message(FATAL_ERROR "${CMAKE_CXX_COMPILER} cannot link for ${cpu}. Run "
        "scripts/install-packages build, or take ${cpu} out of WEFT_OTHER_CPUS.")
    endif()
  endforeach()
endfunction()
