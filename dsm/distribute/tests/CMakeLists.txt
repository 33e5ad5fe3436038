# Each test builds its programs with `edgedsm cc --distribute`, as a user would.
edgedsm_pytest(distribute_malloc test_malloc.py)
add_library(malloc_programs OBJECT EXCLUDE_FROM_ALL programs/malloc.cpp)
target_link_libraries(malloc_programs PRIVATE edgedsm_headers)
edgedsm_pytest(distribute_atomics test_atomics.py)
<<<<<<< Updated upstream
# Never built: it tells the linter how to read them.
add_library(atomics_programs OBJECT EXCLUDE_FROM_ALL atomics/costs.cpp atomics/forms.c atomics/hand_overs.cpp)
target_link_libraries(atomics_programs PRIVATE edgedsm_headers)
target_compile_options(atomics_programs PRIVATE -fopenmp)
set_target_properties(atomics_programs PROPERTIES UNITY_BUILD OFF)
edgedsm_pytest(distribute_threads test_threads.py)
add_library(threads_programs OBJECT EXCLUDE_FROM_ALL threads/files.c threads/posix.c threads/standard.cpp)
target_link_libraries(threads_programs PRIVATE edgedsm_headers)
set_target_properties(threads_programs PROPERTIES UNITY_BUILD OFF)
=======
edgedsm_pytest(distribute_openmp test_openmp.py)
>>>>>>> Stashed changes
