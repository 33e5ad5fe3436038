edgedsm_program(volrend
  SOURCES classify.cpp den_file.cpp main.cpp phantom.cpp tiles.cpp verify.cpp view.cpp
  LIBRARIES splash_graphics)

splash_fuzzer(volrend_fuzz tests/fuzz.cpp classify.cpp den_file.cpp view.cpp)
if(TARGET volrend_fuzz)
  target_include_directories(volrend_fuzz PRIVATE ../graphics)
endif()

if(EDGEDSM_TESTS)
  edgedsm_pytest(volrend_test tests/test_volrend.py)
endif()
