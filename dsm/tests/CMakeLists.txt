edgedsm_test(dsm_memory_test SOURCES memory_test.cpp ../memory/compare.cpp ../memory/pool.cpp
             LIBRARIES edgedsm_headers multiedge)
target_include_directories(dsm_memory_test PRIVATE ..)

foreach(program working faulty)
  add_executable(dsm-${program} programs/${program}.cpp)
  target_link_libraries(dsm-${program} PRIVATE edgedsm_runtime)
  target_compile_options(dsm-${program} PRIVATE -O1)
  set_target_properties(dsm-${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  edgedsm_pytest(dsm_${program} test_${program}.py)
endforeach()
