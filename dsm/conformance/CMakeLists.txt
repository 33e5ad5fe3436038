edgedsm_program(conformance SOURCES main.cpp random_program.cpp script.cpp)
