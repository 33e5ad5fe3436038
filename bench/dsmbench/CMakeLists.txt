benchmark(dsmbench ${EDGEDSM_PROGRAM_DIR} SOURCES dsmbench.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(gridbench ${unbundled} SOURCES gridbench.cpp LIBRARIES edgedsm_runtime)
benchmark(growth ${unbundled} SOURCES growth.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(passbench ${unbundled} SOURCES passbench.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(sparse ${unbundled} SOURCES sparse.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(vmprobe ${unbundled} SOURCES vmprobe.cpp LIBRARIES fmt::fmt)

# It times the runtime's own instruments, and so sees their headers.
benchmark(countbench ${EDGEDSM_PROGRAM_DIR} SOURCES countbench.cpp
          LIBRARIES edgedsm_runtime multiedge fmt::fmt)
target_include_directories(countbench PRIVATE ../../dsm ../../transport)

# These have no atomics and no thread-locals, so the library alone makes them distributed programs.
benchmark(mallocbench ${unbundled} SOURCES mallocbench.cpp LIBRARIES edgedsm_distribute)
benchmark(mallocbench-glibc ${unbundled} SOURCES mallocbench.cpp)

# The suite builds it with `edgedsm c++ --distribute`. This only tells the linter how to read it.
add_library(constructbench OBJECT EXCLUDE_FROM_ALL constructbench.cpp)
target_compile_options(constructbench PRIVATE -fopenmp)
