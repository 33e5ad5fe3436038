edgedsm_program(raytrace
  SOURCES env_file.cpp geo_file.cpp grid.cpp jobs.cpp main.cpp rl_file.cpp sphere_flake.cpp
          verify.cpp
  LIBRARIES splash_graphics)

graphics_fuzzer(raytrace_fuzz env_file.cpp geo_file.cpp grid.cpp)

if(EDGEDSM_TESTS)
  edgedsm_pytest(raytrace_test tests/test_raytrace.py)
endif()
