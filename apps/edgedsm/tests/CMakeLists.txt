add_executable(actor actor.cpp)
target_link_libraries(actor PRIVATE multiedge fmt::fmt)
set_target_properties(actor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

edgedsm_pytest(run_options test_options.py)
edgedsm_pytest(run_endings test_endings.py)
edgedsm_pytest(run_statistics test_statistics.py)
edgedsm_pytest(run_lab test_lab.py)
edgedsm_pytest(cc test_cc.py)
