edgedsm_program(cholesky
  SOURCES analysis.cpp blocks.cpp factor.cpp harwell_boeing.cpp main.cpp mesh.cpp plan.cpp verify.cpp
  LIBRARIES splash_common)
splash_fuzzer(fuzz_cholesky SOURCES fuzz.cpp analysis.cpp harwell_boeing.cpp)
