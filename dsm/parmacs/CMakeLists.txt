if(EDGEDSM_TESTS)
  edgedsm_pytest(parmacs tests/test_parmacs.py)
endif()
