add_library(splash_lu STATIC factor.cpp program.cpp verify.cpp)
target_link_libraries(splash_lu PUBLIC splash_common)
edgedsm_program(lu SOURCES main_contiguous.cpp LIBRARIES splash_lu)
edgedsm_program(lu-ncb SOURCES main_non_contiguous.cpp LIBRARIES splash_lu)
