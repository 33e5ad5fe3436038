# The tests reach the transport's own headers, and share these helpers.
add_library(multiedge_testing STATIC cluster.cpp)
target_link_libraries(multiedge_testing PUBLIC multiedge_internals multiedge_sim fmt::fmt)
target_compile_options(multiedge_testing PRIVATE -O2)

edgedsm_test(transport_test SOURCES endpoint_test.cpp parts_test.cpp protocol_test.cpp
             counters_test.cpp moderation_test.cpp safety_test.cpp callbacks_test.cpp to_all_test.cpp
             allowance_test.cpp overseer_test.cpp
             LIBRARIES multiedge_testing)

# Apart, because it moves its whole process into a network namespace.
edgedsm_test(link_test SOURCES link_test.cpp LIBRARIES multiedge_testing)

add_executable(simulate simulate.cpp workload.cpp writes_to_all.cpp)
target_link_libraries(simulate PRIVATE multiedge_testing)
target_compile_options(simulate PRIVATE -O2)
add_test(NAME simulate COMMAND simulate)

# The simulator again, with a switch for each mutant. The copies come first in the include path.
find_program(EDGEDSM_PYTHON python3 HINTS /usr/bin REQUIRED)
set(mutants ${EDGEDSM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/mutants.py)
set(mutated ${CMAKE_CURRENT_BINARY_DIR}/mutated)
set(sources ${MULTIEDGE_SIMULATED_SOURCES}
    ${CMAKE_CURRENT_SOURCE_DIR}/simulate.cpp ${CMAKE_CURRENT_SOURCE_DIR}/workload.cpp
    ${CMAKE_CURRENT_SOURCE_DIR}/writes_to_all.cpp)
add_custom_command(OUTPUT ${mutated}/all.cpp DEPENDS mutants.py ${sources} VERBATIM
  COMMAND ${mutants} generate ${mutated} ${sources}
  COMMAND ${CMAKE_COMMAND} -E touch ${mutated}/all.cpp)
add_executable(simulate-mutants ${mutated}/all.cpp)
target_include_directories(simulate-mutants PRIVATE ${mutated} .. ../include)
target_compile_options(simulate-mutants PRIVATE -O1 -w)
target_link_libraries(simulate-mutants PRIVATE fmt::fmt PkgConfig::ISAL)
add_test(NAME transport_mutants COMMAND ${mutants} check $<TARGET_FILE:simulate-mutants>)

add_executable(c_api_test c_api_test.c)
target_link_libraries(c_api_test PRIVATE multiedge)
add_test(NAME c_api_test COMMAND c_api_test)
add_test(NAME c_api_job COMMAND edgedsm run -n 3 $<TARGET_FILE:c_api_test>)
set_tests_properties(c_api_job PROPERTIES LABELS apps TIMEOUT 600)

set_target_properties(simulate simulate-mutants c_api_test PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set_tests_properties(simulate transport_mutants c_api_test PROPERTIES LABELS transport TIMEOUT 600)

option(EDGEDSM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
if(EDGEDSM_FUZZ)
  # The transport is compiled again, so that it is instrumented too.
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_library(multiedge_fuzzed STATIC ${MULTIEDGE_SIMULATED_SOURCES})
  target_include_directories(multiedge_fuzzed PUBLIC .. ../include)
  target_compile_options(multiedge_fuzzed PUBLIC -O1 -g ${sanitizers})
  target_link_options(multiedge_fuzzed PUBLIC ${sanitizers})
  target_link_libraries(multiedge_fuzzed PUBLIC fmt::fmt PkgConfig::ISAL)
  foreach(name decode_fuzz receive_fuzz)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE multiedge_fuzzed)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  endforeach()
else()
  # Never built. It gives the linter their include path.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL decode_fuzz.cpp receive_fuzz.cpp)
  target_link_libraries(fuzz_sources PRIVATE multiedge_testing)
  set_target_properties(fuzz_sources PROPERTIES UNITY_BUILD OFF)
endif()
