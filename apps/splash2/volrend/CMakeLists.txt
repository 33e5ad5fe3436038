edgedsm_program(volrend
  SOURCES classify.cpp den_file.cpp main.cpp phantom.cpp tiles.cpp verify.cpp view.cpp
  LIBRARIES splash_graphics)

graphics_fuzzer(volrend_fuzz classify.cpp den_file.cpp view.cpp)

if(EDGEDSM_TESTS)
  edgedsm_pytest(volrend_test tests/test_volrend.py)
endif()
