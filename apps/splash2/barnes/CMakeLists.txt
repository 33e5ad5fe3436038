add_library(barnes_hut STATIC
  bodies.cpp check.cpp parameters.cpp program.cpp reference.cpp simulation.cpp tree.cpp)
target_include_directories(barnes_hut PUBLIC .)
target_link_libraries(barnes_hut PUBLIC splash_particles)

edgedsm_program(barnes SOURCES locked_build.cpp LIBRARIES barnes_hut)
edgedsm_program(barnes-spatial SOURCES spatial_build.cpp LIBRARIES barnes_hut)
