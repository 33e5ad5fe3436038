# What Barnes, FMM and Water have in common.
add_library(splash_particles INTERFACE)
target_include_directories(splash_particles INTERFACE .)
target_link_libraries(splash_particles INTERFACE splash_common)

if(EDGEDSM_TESTS)
  edgedsm_test(particles_test SOURCES tests/particles_test.cpp
    LIBRARIES splash_particles edgedsm_native)
endif()
