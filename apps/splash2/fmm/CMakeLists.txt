edgedsm_program(fmm
  SOURCES check.cpp expansion.cpp lists.cpp main.cpp parameters.cpp particle.cpp reference.cpp
          simulation.cpp tree.cpp
  LIBRARIES splash_particles)
