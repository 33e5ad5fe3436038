# Optimised, unlike the rest of the command: its loops are what is being timed.
add_library(edgedsm_probes OBJECT probes.cpp shootdown.cpp)
target_link_libraries(edgedsm_probes PUBLIC edgedsm_flags multiedge_internals)
target_sources(edgedsm PRIVATE calibrate.cpp)
target_link_libraries(edgedsm PRIVATE edgedsm_probes)
