# edgedsm.h in one process: the baseline that `edgedsm run --native` measures.
# An object library, so that its place among a program's libraries does not matter.
set(sources atomics.cpp job.cpp memory.cpp sync.cpp workers.cpp)
add_library(edgedsm_native OBJECT ${sources})
target_link_libraries(edgedsm_native PUBLIC edgedsm_headers
                      PRIVATE multiedge fmt::fmt Threads::Threads)

# Clang's OpenMP is a package of its own, which the fuzzers do without.
if(EDGEDSM_FUZZ)
  set_target_properties(edgedsm_native PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  target_link_libraries(edgedsm_native PRIVATE OpenMP::OpenMP_CXX)

  # The same for users' programs, with PARMACS: `edgedsm cc --native`.
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(parmacs ${CMAKE_CURRENT_SOURCE_DIR}/parmacs_objects.cpp ${PROJECT_SOURCE_DIR}/dsm/parmacs/parmacs.cpp)
  add_library(edgedsm_native_library SHARED ${parmacs})
  set_target_properties(edgedsm_native_library PROPERTIES OUTPUT_NAME edgedsm-native)
  target_include_directories(edgedsm_native_library PRIVATE ..)
  target_link_libraries(edgedsm_native_library PRIVATE edgedsm_native multiedge fmt::fmt)
  target_link_options(edgedsm_native_library PRIVATE -Wl,-Bsymbolic-functions)
  add_subdirectory(races)
endif()

if(EDGEDSM_TESTS AND NOT EDGEDSM_FUZZ)
  edgedsm_test(native_test SOURCES tests/native_test.cpp LIBRARIES edgedsm_native)
endif()
