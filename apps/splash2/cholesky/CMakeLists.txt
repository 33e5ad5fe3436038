edgedsm_program(cholesky
  SOURCES analysis.cpp blocks.cpp factor.cpp harwell_boeing.cpp main.cpp mesh.cpp plan.cpp verify.cpp
  LIBRARIES splash_common)
splash_fuzzer(cholesky_fuzz SOURCES tests/fuzz.cpp analysis.cpp harwell_boeing.cpp)
