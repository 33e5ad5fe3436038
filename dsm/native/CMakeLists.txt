# edgedsm.h in one process: the baseline that `edgedsm run --native` measures.
# An object library, so that its place among a program's libraries does not matter.
add_library(edgedsm_native OBJECT atomics.cpp job.cpp memory.cpp sync.cpp workers.cpp)
target_link_libraries(edgedsm_native PUBLIC edgedsm_headers
                      PRIVATE multiedge fmt::fmt Threads::Threads)

# Clang's OpenMP is a package of its own, which the fuzzers do without.
if(EDGEDSM_FUZZ)
  set_target_properties(edgedsm_native PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(edgedsm_native PRIVATE OpenMP::OpenMP_CXX)
endif()

if(EDGEDSM_TESTS AND NOT EDGEDSM_FUZZ)
  edgedsm_test(native_test SOURCES tests/native_test.cpp LIBRARIES edgedsm_native)
endif()
