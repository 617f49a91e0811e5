weft_add_library(ctf
  SOURCES
    metadata.cpp notes.cpp output_folder.cpp packet_format.cpp packet_splitter.cpp
    stream_files.cpp trace_writer.cpp tsdl.cpp
  DEPS weft_schema)
target_link_libraries(weft_ctf PRIVATE nlohmann_json::nlohmann_json PkgConfig::libxxhash)
