add_subdirectory(base)
add_subdirectory(schema)
add_subdirectory(filter-vm)
add_subdirectory(filter)
