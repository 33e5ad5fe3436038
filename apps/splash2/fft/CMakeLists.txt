edgedsm_program(fft SOURCES main.cpp transform.cpp verify.cpp LIBRARIES splash_common)
