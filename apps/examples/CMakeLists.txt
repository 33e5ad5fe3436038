# Compiled here for the linters. The test builds the examples as a user does, with `edgedsm cc`.
add_library(examples OBJECT first.c first.cpp policy/successor.cpp)
target_link_libraries(examples PRIVATE multiedge_headers)
target_link_libraries(examples PRIVATE edgedsm_headers)

if(EDGEDSM_TESTS)
  edgedsm_pytest(examples tests/test_examples.py)
endif()
