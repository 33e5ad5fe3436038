edgedsm_program(fmm
  SOURCES check.cpp expansion.cpp lists.cpp main.cpp parameters.cpp particle.cpp reference.cpp
          simulation.cpp tree.cpp
  LIBRARIES splash_particles)

splash_fuzzer(fuzz_fmm SOURCES tests/fuzz.cpp parameters.cpp)
if(EDGEDSM_TESTS)
  edgedsm_pytest(fmm_test tests/test_fmm.py)
endif()
