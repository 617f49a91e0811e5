weft_add_library(fleet_query
  SOURCES filter_sql.cpp fleet_report.cpp fleet_slowest.cpp grouping.cpp scope.cpp slow_call_trees.cpp
  DEPS weft_fleet)
