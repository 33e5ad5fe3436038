add_library(splash_common STATIC dense.cpp harness.cpp input.cpp options.cpp process_statistics.cpp)
target_include_directories(splash_common PUBLIC .)
target_link_libraries(splash_common PUBLIC edgedsm_headers fmt::fmt PRIVATE ICU::uc)

if(EDGEDSM_TESTS AND NOT EDGEDSM_FUZZ)
  edgedsm_test(splash_common_test SOURCES tests/common_test.cpp
               LIBRARIES splash_common edgedsm_native)
endif()
