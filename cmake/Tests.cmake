find_package(GTest REQUIRED)

# edgedsm_test(NAME SOURCES file... [LIBRARIES target...] [DEPENDS target...])
# A GoogleTest executable. It is one CTest test, labelled with its top-level folder.
function(edgedsm_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES;DEPENDS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE GTest::gtest_main fmt::fmt ${ARG_LIBRARIES})
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
  endif()
  add_test(NAME ${name} COMMAND ${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" part ${folder})
  set_tests_properties(${name} PROPERTIES LABELS ${part} TIMEOUT 600)
endfunction()

# The system's interpreter comes first: it is the one that has the distribution's pytest.
find_program(EDGEDSM_PYTEST NAMES pytest-3 pytest HINTS /usr/bin REQUIRED)

# edgedsm_pytest(NAME FILE)
# A pytest file as one CTest test. It may import `jobs` (apps/edgedsm/tests/jobs.py).
function(edgedsm_pytest name file)
  add_test(NAME ${name} COMMAND ${EDGEDSM_PYTEST} -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" part ${folder})
  # Costs that a test measures must not become those of the user's projections.
  set(variables EDGEDSM_BUILD_DIR=${PROJECT_BINARY_DIR} PYTHONDONTWRITEBYTECODE=1
      XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/tests/cache)
  set_tests_properties(${name} PROPERTIES LABELS ${part} TIMEOUT 900 ENVIRONMENT "${variables}")
endfunction()
