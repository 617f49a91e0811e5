add_executable(write-sample Inputs/write_sample.cpp)
target_link_libraries(write-sample weft_ctf)
set_target_properties(write-sample PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
