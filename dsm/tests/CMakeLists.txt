edgedsm_test(dsm_memory_test SOURCES memory_test.cpp ../coherence/diffs/compare.cpp
             ../coherence/diffs/encoding.cpp
             ../heap/holes.cpp ../heap/ledger.cpp ../linux/memory/reservation.cpp
             LIBRARIES edgedsm_headers multiedge)
target_include_directories(dsm_memory_test PRIVATE ..)

foreach(program working faulty signalled heap confined patterns)
  add_executable(dsm-${program} programs/${program}.cpp)
  target_link_libraries(dsm-${program} PRIVATE edgedsm_runtime)
  target_compile_options(dsm-${program} PRIVATE -O1)
  set_target_properties(dsm-${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  edgedsm_pytest(dsm_${program} test_${program}.py)
endforeach()
add_library(large-pages MODULE programs/large_pages.c)
set_target_properties(large-pages PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(dsm-observed programs/observed.cpp)
add_executable(false_sharing ${PROJECT_SOURCE_DIR}/apps/examples/false_sharing/false_sharing.c)
foreach(program dsm-observed false_sharing)
  target_link_libraries(${program} PRIVATE edgedsm_runtime)
  target_compile_options(${program} PRIVATE -O1 -g)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
edgedsm_pytest(dsm_counters test_counters.py)
edgedsm_pytest(dsm_profiles test_profiles.py)

add_executable(dsm-spinning programs/spinning.c)
target_link_libraries(dsm-spinning PRIVATE edgedsm_runtime)
target_compile_options(dsm-spinning PRIVATE -O1 -g)
add_library(unruly_policy MODULE programs/unruly_policy.cpp)
target_link_libraries(unruly_policy PRIVATE edgedsm_headers multiedge_headers)
set_target_properties(dsm-spinning unruly_policy PROPERTIES PREFIX ""
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
edgedsm_pytest(dsm_spinning test_spinning.py)
edgedsm_pytest(dsm_policy test_policy.py)

edgedsm_test(dsm_messages_test SOURCES messages_test.cpp ../linux/memory/reservation.cpp
             LIBRARIES edgedsm_base edgedsm_net edgedsm_coherence edgedsm_sync edgedsm_settings)
target_include_directories(dsm_messages_test PRIVATE ..)

# The runtime's own threads under ThreadSanitizer, whose address space has room for a small heap.
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  set(job edgedsm run -q -n 2 -t 3 --heap 1G)
  add_test(NAME dsm_threads_conform COMMAND ${job} --loss 0.02 conformance --rounds 20)
  add_test(NAME dsm_threads_lend COMMAND ${job} $<TARGET_FILE:dsm-patterns> halves)
  add_test(NAME dsm_threads_evict COMMAND ${job} --memory 16M radix)
  set_tests_properties(dsm_threads_conform dsm_threads_lend dsm_threads_evict PROPERTIES
    LABELS threads TIMEOUT 600 ENVIRONMENT
    "TSAN_OPTIONS=halt_on_error=1 suppressions=${PROJECT_SOURCE_DIR}/dsm/conformance/tsan.supp")
endif()
