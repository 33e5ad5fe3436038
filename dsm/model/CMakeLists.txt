add_test(NAME fence_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
set_tests_properties(fence_model PROPERTIES LABELS dsm TIMEOUT 600)
