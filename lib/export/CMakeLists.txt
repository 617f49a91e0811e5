weft_add_library(export
  SOURCES
    chrome.cpp export.cpp exporter.cpp folded.cpp page.cpp page_data.cpp perfetto.cpp
    stack_tree.cpp staged_output.cpp symbol_files.cpp ust.cpp ust_streams.cpp
  DEPS weft_analysis
  TESTS export_test.cpp page_data_test.cpp stack_tree_test.cpp)
target_include_directories(weft_export SYSTEM PRIVATE ${WEFT_PROTOZERO_INCLUDE_DIR})
target_include_directories(weft_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Joins the page's sources into one string literal. Only the data is left to fill in.
function(weft_read_page_files variable)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(joined "")
  foreach(path IN LISTS ARGN)
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

weft_read_page_files(page page.html)
weft_read_page_files(style page.css)
weft_read_page_files(script elements.js model.js surface.js timeline.js flame.js histogram.js
  table.js lists.js details.js main.js)
string(REPLACE "@style@" "\n${style}" page "${page}")
string(REPLACE "@script@" "\n'use strict';\n${script}" page "${page}")
file(CONFIGURE OUTPUT page_template.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
