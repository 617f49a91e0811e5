weft_add_library(functions
  SOURCES
    binary.cpp code_map.cpp dwarf_index.cpp dwarf_layout.cpp dwarf_library_types.cpp
    dwarf_signature.cpp dwarf_types.cpp function_search.cpp function_sites.cpp names.cpp
    probe_file.cpp prototype.cpp prototype_fit.cpp sdt_sites.cpp secrets.cpp signature.cpp
    split_package.cpp target.cpp value_tracker.cpp
  DEPS weft_isa weft_sdt PkgConfig::libdw
  TESTS names_test.cpp prototype_test.cpp)
weft_add_fuzzer(prototype_fuzz.cpp weft_functions prototype.cpp prototype_fit.cpp)
