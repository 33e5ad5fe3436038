target_sources(edgedsm_runtime PRIVATE parmacs.cpp)

if(EDGEDSM_TESTS)
  edgedsm_pytest(parmacs tests/test_parmacs.py)
endif()
