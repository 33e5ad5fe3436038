edgedsm_program(radiosity
  SOURCES bsp.cpp form_factor.cpp main.cpp picture.cpp pools.cpp rooms.cpp solver.cpp tasks.cpp
          verify.cpp
  LIBRARIES splash_graphics)

if(EDGEDSM_TESTS)
  edgedsm_pytest(radiosity_test tests/test_radiosity.py)
endif()
