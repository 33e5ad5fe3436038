# test_rebuilds.py builds the project again, so only `./dev test-long` runs it.
edgedsm_pytest(install test_install.py)
edgedsm_pytest(other_systems test_other_systems.py)

# The compiler, then a line for each layer: its target, folder, view and include path.
get_property(layers GLOBAL PROPERTY EDGEDSM_LAYERS)
set(table "${CMAKE_CXX_COMPILER}\n")
foreach(layer ${layers})
  string(APPEND table "${layer}")
  foreach(property LAYER_NAME LAYER_VIEW INCLUDE_DIRECTORIES)
    string(APPEND table "\t$<TARGET_PROPERTY:${layer},${property}>")
  endforeach()
  string(APPEND table "\n")
endforeach()
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tests/layers.txt CONTENT "${table}")
edgedsm_pytest(layers test_layers.py)

# So that the linter finds how to compile them.
add_library(outside_sources OBJECT EXCLUDE_FROM_ALL outside/ranks.cpp outside/sum.c)
target_link_libraries(outside_sources PRIVATE edgedsm_headers multiedge)
