# test_rebuilds.py builds the project again, so only `./dev test-long` runs it.
edgedsm_pytest(install test_install.py)

# So that the linter finds how to compile them.
add_library(outside_sources OBJECT EXCLUDE_FROM_ALL outside/ranks.cpp outside/sum.c)
target_link_libraries(outside_sources PRIVATE edgedsm_headers multiedge)
