# The manual, its pages for man, the shells' completion, and the packages.

configure_file(weft-cc.1.in weft-cc.1 @ONLY)
foreach(name weft-cc weft-c++)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weft-cc.1
    DESTINATION share/man/man1 RENAME ${name}.1 COMPONENT compiler)
endforeach()
install(FILES ../README.md DESTINATION share/doc/weft COMPONENT whole)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/weft COMPONENT whole
  PATTERN ".*" EXCLUDE)

# The rest is generated from what the programs say of themselves, so they must be able to run.
find_package(Python3 3.9 COMPONENTS Interpreter)
if(NOT Python3_FOUND OR (CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR))
  message(STATUS "No manual pages or completion: they need Python, and to run the tools")
else()
  set(tools "")
  foreach(target tracectl weft-consumerd weft-relayd)
    if(TARGET ${target})
      list(APPEND tools ${target})
      list(APPEND files $<TARGET_FILE:${target}>)
    endif()
  endforeach()
  set(share ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${share}/man/man1/tracectl.1
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py
      --version ${PROJECT_VERSION} --share ${share} "--emulator=${CMAKE_CROSSCOMPILING_EMULATOR}"
      ${files}
    DEPENDS ${tools} completion.py generate.py programs.py roff.py
    COMMENT "Generating manual pages and completion"
    VERBATIM)
  add_custom_target(weft_manuals ALL DEPENDS ${share}/man/man1/tracectl.1)
  install(DIRECTORY ${share}/man ${share}/bash-completion ${share}/zsh DESTINATION share)
endif()

include(Packages.cmake)
