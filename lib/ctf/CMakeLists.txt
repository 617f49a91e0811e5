weft_add_library(ctf
  SOURCES
    chunk_writer.cpp event_merger.cpp event_reader.cpp folder_snapshot.cpp lineage.cpp metadata.cpp
    metadata_file.cpp notes.cpp output_folder.cpp packet_format.cpp packet_splitter.cpp repair.cpp
    stream_cursor.cpp stream_files.cpp trace.cpp trace_folders.cpp trace_writer.cpp tsdl.cpp
    write_behind.cpp
  DEPS weft_schema
  TESTS repair_test.cpp trace_writer_test.cpp)
target_link_libraries(weft_ctf PRIVATE
  Threads::Threads nlohmann_json::nlohmann_json PkgConfig::libxxhash)
