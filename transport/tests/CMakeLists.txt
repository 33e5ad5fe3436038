edgedsm_test(endpoint_test SOURCES cluster.cpp endpoint_test.cpp LIBRARIES multiedge)
target_include_directories(endpoint_test PRIVATE ..)
