benchmark(dsmbench ${EDGEDSM_PROGRAM_DIR} SOURCES dsmbench.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(growth ${unbundled} SOURCES growth.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(vmprobe ${unbundled} SOURCES vmprobe.cpp LIBRARIES fmt::fmt)
