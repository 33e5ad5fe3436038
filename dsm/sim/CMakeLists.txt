# The very objects of the library, on the simulated seams.
add_executable(dsm-simulate)
target_link_libraries(dsm-simulate PRIVATE ${portable_layers} edgedsm_sim multiedge_sim edgedsm_settings)
set_target_properties(dsm-simulate PROPERTIES
  ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME dsm_simulate COMMAND dsm-simulate 5000)
add_test(NAME dsm_simulate_library COMMAND dsm-simulate --protocol $<TARGET_FILE:self_invalidate> 500)
# In this seed's program, a handler tells a peer of a release while the releasing thread spins.
add_test(NAME dsm_simulate_spinner COMMAND dsm-simulate --schedules 5000 938176)
set_tests_properties(dsm_simulate dsm_simulate_library dsm_simulate_spinner
  PROPERTIES LABELS dsm TIMEOUT 600)

# The same sources and the transport's again, under the sanitizers and with a switch for each mutant.
find_program(EDGEDSM_PYTHON python3 HINTS /usr/bin REQUIRED)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/mutated)
set(batches ${copy}/layers.cpp ${copy}/simulator.cpp ${copy}/transport.cpp)
# Each copy is a byproduct too, or Ninja would see a changed one only in the next build.
set(folders base net coherence sync heap sim)
list(TRANSFORM folders REPLACE ".+" "${PROJECT_SOURCE_DIR}/dsm/\\0/*.?pp")
file(GLOB_RECURSE copied RELATIVE ${PROJECT_SOURCE_DIR}/dsm CONFIGURE_DEPENDS
     ${folders})
list(TRANSFORM copied PREPEND ${copy}/)
add_custom_target(dsm-mutated-sources BYPRODUCTS ${batches} ${copied} VERBATIM
  COMMAND ${EDGEDSM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/prove.py
          --generate ${copy} ${MULTIEDGE_SIMULATED_SOURCES})
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  set(sanitizers)
endif()
add_executable(dsm-simulate-sanitized ${batches})
target_compile_options(dsm-simulate-sanitized PRIVATE -O1 ${sanitizers})
target_link_options(dsm-simulate-sanitized PRIVATE ${sanitizers})
# Without the sanitizers it searches for a new mutant's seed several times as fast.
add_executable(dsm-simulate-mutated EXCLUDE_FROM_ALL ${batches})
foreach(target dsm-simulate-sanitized dsm-simulate-mutated)
  add_dependencies(${target} dsm-mutated-sources)
  target_compile_options(${target} PRIVATE -w)
  target_include_directories(${target} PRIVATE ${copy} ${copy}/base/settings ${PROJECT_SOURCE_DIR}/transport)
  target_link_libraries(${target} PRIVATE
    edgedsm_headers multiedge_headers Boost::context fmt::fmt PkgConfig::ISAL)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

add_test(NAME dsm_simulate_sanitized COMMAND dsm-simulate-sanitized 500)
add_test(NAME dsm_mutants COMMAND ${EDGEDSM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/prove.py
         --binary $<TARGET_FILE:dsm-simulate-sanitized>)
set_tests_properties(dsm_simulate_sanitized dsm_mutants PROPERTIES LABELS dsm TIMEOUT 600)
