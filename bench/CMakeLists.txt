add_library(bench_common STATIC
  common/options.cpp common/payload.cpp common/printer.cpp common/timing.cpp)
target_include_directories(bench_common PUBLIC .)
target_link_libraries(bench_common
  PUBLIC edgedsm_flags fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(common/printer.cpp PROPERTIES COMPILE_OPTIONS -O0)

# benchmark(NAME FOLDER SOURCES file... LIBRARIES target...)
function(benchmark name folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

benchmark(netbench ${EDGEDSM_PROGRAM_DIR} LIBRARIES bench_common
  SOURCES netbench/figures.cpp netbench/main.cpp netbench/ping_pong.cpp netbench/station.cpp
          netbench/streams.cpp)

# These only serve the comparison, so they are not bundled.
set(unbundled ${PROJECT_BINARY_DIR}/bench)
benchmark(bare ${unbundled} SOURCES peers/bare.cpp peers/bare_link.cpp LIBRARIES bench_common)
benchmark(idle ${unbundled} SOURCES idle.cpp LIBRARIES edgedsm_runtime)
pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
if(open_mpi_FOUND)
  benchmark(mpi ${unbundled} SOURCES peers/mpi.cpp LIBRARIES bench_common PkgConfig::open_mpi)
  target_compile_definitions(mpi PRIVATE OMPI_SKIP_MPICXX)
endif()

add_subdirectory(dsmbench)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
