cmake_minimum_required(VERSION 3.22)
project(EdgeDSM VERSION 0.1.0 LANGUAGES C CXX)

option(EDGEDSM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Build.cmake)
include(cmake/Programs.cmake)
if(EDGEDSM_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
endif()

add_subdirectory(transport)
add_subdirectory(dsm)
add_subdirectory(apps/edgedsm)
add_subdirectory(apps/examples/self_invalidate)
add_subdirectory(apps/examples)
add_subdirectory(apps/splash2)
add_subdirectory(bench)
