edgedsm_program(conformance SOURCES main.cpp litmus.cpp cost_cases.cpp ordering_cases.cpp
  racy_cases.cpp sharing_cases.cpp random_program.cpp script.cpp)
configure_file(suite.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/edgedsm-conform COPYONLY)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
