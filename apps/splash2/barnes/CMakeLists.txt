add_library(barnes_hut STATIC
  bodies.cpp check.cpp parameters.cpp program.cpp reference.cpp simulation.cpp tree.cpp)
target_include_directories(barnes_hut PUBLIC .)
target_link_libraries(barnes_hut PUBLIC splash_particles)

edgedsm_program(barnes SOURCES locked_build.cpp LIBRARIES barnes_hut)
edgedsm_program(barnes-spatial SOURCES spatial_build.cpp LIBRARIES barnes_hut)

splash_fuzzer(fuzz_barnes SOURCES tests/fuzz.cpp parameters.cpp)
if(EDGEDSM_TESTS)
  edgedsm_test(barnes_figures_test SOURCES tests/figures_test.cpp
    LIBRARIES barnes_hut edgedsm_native)
  edgedsm_pytest(barnes_test tests/test_barnes.py)
endif()
