add_library(splash_common STATIC harness.cpp input.cpp options.cpp)
target_include_directories(splash_common PUBLIC .)
target_link_libraries(splash_common PUBLIC edgedsm_headers fmt::fmt)
