# A tree with the shape of an installation of LTTng-UST, so that a build which looks for that finds
# Weft's headers. Its libraries are empty archives, for link lines that name them.
set(tree ${PROJECT_BINARY_DIR}/lib/weft/lttng-ust)

file(GLOB headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS include/lttng/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} ${tree}/${header} COPYONLY)
endforeach()
foreach(name ust ust-common ust-fd ust-fork ust-tracepoint)
  file(CONFIGURE OUTPUT ${tree}/lib/liblttng-${name}.a CONTENT "!<arch>\n")
endforeach()
set(WEFT_UP ../../../../..)
configure_file(lttng-ust.pc.in ${tree}/lib/pkgconfig/lttng-ust.pc @ONLY)
install(DIRECTORY ${tree} DESTINATION lib/weft COMPONENT compiler)

set(WEFT_UP ../..)
configure_file(lttng-ust.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft-lttng-ust.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/weft-lttng-ust.pc
  DESTINATION lib/pkgconfig COMPONENT compiler)
