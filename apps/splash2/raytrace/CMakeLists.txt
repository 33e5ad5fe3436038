edgedsm_program(raytrace
  SOURCES env_file.cpp geo_file.cpp grid.cpp jobs.cpp main.cpp rl_file.cpp sphere_flake.cpp
          verify.cpp
  LIBRARIES splash_graphics)

splash_fuzzer(raytrace_fuzz tests/fuzz.cpp env_file.cpp geo_file.cpp grid.cpp)
if(TARGET raytrace_fuzz)
  target_include_directories(raytrace_fuzz PRIVATE ../graphics)
endif()

if(EDGEDSM_TESTS)
  edgedsm_pytest(raytrace_test tests/test_raytrace.py)
endif()
