# libedgedsm-distribute.so: what `--distribute` links ahead of libedgedsm.so. Its own data is private
# to each node. Each folder is one part, and sees the runtime's headers and core/.
add_library(edgedsm_distribute SHARED)
set_target_properties(edgedsm_distribute PROPERTIES OUTPUT_NAME edgedsm-distribute)
target_link_libraries(edgedsm_distribute PUBLIC edgedsm_runtime PRIVATE ${CMAKE_DL_LIBS})
target_link_options(edgedsm_distribute PRIVATE -Wl,-Bsymbolic-functions)

# edgedsm_distribute_part(FOLDER SOURCES file... [SEES folder...])
function(edgedsm_distribute_part folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;SEES" ${ARGN})
  list(TRANSFORM ARG_SEES PREPEND edgedsm_distribute_)
  edgedsm_layer(edgedsm_distribute_${folder} ${folder} SEES edgedsm_wiring ${ARG_SEES} SOURCES ${ARG_SOURCES})
  # It is loaded with the program, and a thread's first use must not call malloc.
  target_compile_options(edgedsm_distribute_${folder} PRIVATE -ftls-model=initial-exec -U_FORTIFY_SOURCE)
  target_sources(edgedsm_distribute PRIVATE $<TARGET_OBJECTS:edgedsm_distribute_${folder}>)
endfunction()
target_link_libraries(edgedsm_distribute PRIVATE fmt::fmt multiedge)

edgedsm_distribute_part(core SOURCES
  ahead_of_clocks.cpp errands.cpp extension.cpp general_team.cpp libraries.cpp membership.cpp
  regions.cpp shared_stack.cpp signal_routes.cpp team.cpp thread_locals.cpp)

edgedsm_distribute_part(malloc SEES core SOURCES
  block_cache.cpp callers.cpp given_blocks.cpp malloc.cpp other_allocators.cpp
  shared_blocks.cpp
  thread_cache.cpp)

edgedsm_distribute_part(mappings SEES malloc SOURCES
  calls.cpp file_call.cpp mapped_file.cpp operations.cpp protections.cpp table.cpp)

edgedsm_distribute_part(atomics SEES core SOURCES
  access.cpp instructions.cpp libatomic.cpp once_proxy.cpp outline.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_compile_options(edgedsm_distribute_atomics PRIVATE -mno-outline-atomics)
endif()
add_library(edgedsm_start STATIC atomics/start.c io/standard_objects.cpp)
target_compile_options(edgedsm_start PRIVATE -fno-sanitize=all)
set_target_properties(edgedsm_start PROPERTIES
  OUTPUT_NAME edgedsm-start ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS edgedsm_start DESTINATION lib)
add_dependencies(edgedsm_distribute edgedsm_start)

edgedsm_distribute_part(pthreads SEES core SOURCES
  atomic_waits.cpp
  barriers.cpp c11.cpp exit.cpp futex.cpp keys.cpp mutexes.cpp once.cpp processors.cpp rwlocks.cpp
  semaphores.cpp shared_pointers.cpp threads.cpp)
edgedsm_distribute_part(io SEES pthreads mappings SOURCES
  callbacks.cpp carry.cpp clocks.cpp copies.cpp cxx_mutexes.cpp databases.cpp directories.cpp
  environment.cpp formatted.cpp fortran_start.cpp locales.cpp memory_stream.cpp messages.cpp
  process.cpp repeated.cpp results.cpp scanning.cpp signal_calls.cpp streams.cpp system_call.cpp
  own_thread.cpp sudden_exit.cpp table_calls.cpp variables.cpp)
# Its functions are weak, and so cannot be in one batch with those that replace them.
set_source_files_properties(io/table_calls.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(machine_code aarch64.cpp)
else()
  set(machine_code x86.cpp)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  # Never built: it tells the linter how to read the other processor's file.
  add_library(edgedsm_other_machine_code OBJECT EXCLUDE_FROM_ALL libraries/aarch64.cpp)
  target_link_libraries(edgedsm_other_machine_code PRIVATE edgedsm_distribute_libraries)
endif()
edgedsm_distribute_part(libraries SEES pthreads io SOURCES
  adoption.cpp constructors.cpp editing.cpp functions.cpp imports.cpp loader_calls.cpp
  membership.cpp openblas.cpp placed_loading.cpp search_path.cpp standard_library.cpp
  ${machine_code})
target_link_libraries(edgedsm_distribute_libraries PRIVATE edgedsm_verdicts)
# Some of its functions must end in a jump, whatever the build's type.
set_source_files_properties(libraries/loader_calls.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_link_libraries(edgedsm_distribute PRIVATE edgedsm_verdicts ${ZYDIS_LIBRARY})

edgedsm_distribute_part(openmp SEES core SOURCES
  affinity_format.cpp device_memory.cpp devices.cpp
  allocators.cpp board.cpp cancellation.cpp completion.cpp counters.cpp dependences.cpp
  environment.cpp exclusion.cpp job_claim.cpp locks.cpp loop.cpp member.cpp messages.cpp
  progress.cpp queue.cpp reductions.cpp regions.cpp routines.cpp scheduler.cpp shares.cpp target.cpp task.cpp
  tasking.cpp worksharing.cpp)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
