add_library(water STATIC
  cells.cpp check.cpp forces.cpp molecule.cpp parameters.cpp program.cpp reference.cpp
  simulation.cpp start.cpp)
target_include_directories(water PUBLIC .)
target_link_libraries(water PUBLIC splash_particles)

edgedsm_program(water-nsquared SOURCES nsquared.cpp LIBRARIES water)
edgedsm_program(water-spatial SOURCES spatial.cpp LIBRARIES water)
edgedsm_program(water-spatial-fl SOURCES spatial_fl.cpp LIBRARIES water)

splash_fuzzer(fuzz_water SOURCES tests/fuzz.cpp parameters.cpp)
if(EDGEDSM_TESTS)
  edgedsm_pytest(water_test tests/test_water.py)
endif()
