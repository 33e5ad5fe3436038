add_library(splash_ocean STATIC grid.cpp multigrid.cpp program.cpp simulation.cpp verify.cpp)
target_link_libraries(splash_ocean PUBLIC splash_common)
edgedsm_program(ocean SOURCES main_contiguous.cpp LIBRARIES splash_ocean)
edgedsm_program(ocean-ncp SOURCES main_non_contiguous.cpp LIBRARIES splash_ocean)
