benchmark(dsmbench ${EDGEDSM_PROGRAM_DIR} SOURCES dsmbench.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(gridbench ${unbundled} SOURCES gridbench.cpp LIBRARIES edgedsm_runtime)
benchmark(growth ${unbundled} SOURCES growth.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(sparse ${unbundled} SOURCES sparse.cpp LIBRARIES edgedsm_runtime fmt::fmt)
benchmark(vmprobe ${unbundled} SOURCES vmprobe.cpp LIBRARIES fmt::fmt)

# It times the runtime's own instruments, and so sees their headers.
benchmark(countbench ${EDGEDSM_PROGRAM_DIR} SOURCES countbench.cpp
          LIBRARIES edgedsm_runtime multiedge fmt::fmt)
target_include_directories(countbench PRIVATE ../../dsm ../../transport)

# These have no atomics and no thread-locals, so the library alone makes them distributed programs.
benchmark(mallocbench ${unbundled} SOURCES mallocbench.cpp LIBRARIES edgedsm_distribute)
benchmark(mallocbench-glibc ${unbundled} SOURCES mallocbench.cpp)
benchmark(regionbench ${unbundled} SOURCES regionbench.cpp LIBRARIES edgedsm_distribute)
# Clang would call another runtime's entry points.
target_compile_options(regionbench PRIVATE $<IF:$<CXX_COMPILER_ID:GNU>,-fopenmp,-Wno-source-uses-openmp>)
