weft_add_library(fleet
  SOURCES callee_list.cpp database.cpp flat_values.cpp identity.cpp tables.cpp
  DEPS weft_analysis weft_clickhouse
  TESTS flat_values_test.cpp identity_test.cpp)
target_link_libraries(weft_fleet PRIVATE PkgConfig::libxxhash)
