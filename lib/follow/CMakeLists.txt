weft_add_library(follow
  SOURCES folder_source.cpp growing_trace.cpp live_source.cpp
  DEPS weft_net)
