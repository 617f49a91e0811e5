weft_add_library(stm_selftest SOURCES checking_sink.cpp selftest.cpp DEPS weft_stm_converter)

# As source, since a cross-build cannot run the plugin.
configure_file(program.c ${PROJECT_BINARY_DIR}/share/weft/stm-selftest.c COPYONLY)
install(FILES program.c DESTINATION share/weft RENAME stm-selftest.c)
