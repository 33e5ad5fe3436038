# The native runtime under ThreadSanitizer: `edgedsm cc --races`. The program brings the sanitizer.
add_library(edgedsm_races SHARED ${sources} ${parmacs}
  detector.cpp headline.cpp openmp_tasks.cpp openmp_teams.cpp)
set_target_properties(edgedsm_races PROPERTIES OUTPUT_NAME edgedsm-races UNITY_BUILD OFF)
target_include_directories(edgedsm_races PRIVATE .. ../..)
target_compile_definitions(edgedsm_races PRIVATE EDGEDSM_RACES)
target_compile_options(edgedsm_races PRIVATE -fno-sanitize=all)
target_link_libraries(edgedsm_races PRIVATE edgedsm_headers multiedge fmt::fmt OpenMP::OpenMP_CXX)
# Only these are instrumented: they touch the program's memory, or their callers belong in reports.
# The locks are not, since their own atomics would order more than a lock promises.
set_source_files_properties(../atomics.cpp ../memory.cpp ../../parmacs/parmacs.cpp
  PROPERTIES COMPILE_OPTIONS "-fsanitize=thread;-fno-optimize-sibling-calls")

add_library(edgedsm_race_hooks STATIC hooks.cpp)
set_target_properties(edgedsm_race_hooks PROPERTIES
  OUTPUT_NAME edgedsm-race-hooks ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_compile_options(edgedsm_race_hooks PRIVATE -fno-sanitize=all)
install(TARGETS edgedsm_race_hooks DESTINATION lib)

if(EDGEDSM_TESTS)
  edgedsm_pytest(races tests/test_detector.py)
endif()
