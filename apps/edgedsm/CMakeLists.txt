find_package(CLI11 REQUIRED)
pkg_check_modules(lab_libraries REQUIRED IMPORTED_TARGET libmnl libnftables)

# Command lines from the definitions of settings. The benchmarks use it too.
add_library(edgedsm_flags STATIC flags.cpp)
target_include_directories(edgedsm_flags PUBLIC .)
target_link_libraries(edgedsm_flags PUBLIC multiedge PRIVATE CLI11::CLI11 fmt::fmt)

add_executable(edgedsm
  cluster.cpp main.cpp output_file.cpp
  hosts/agent.cpp hosts/host_file.cpp hosts/line.cpp hosts/plan.cpp hosts/remote_nodes.cpp
  hosts/session.cpp hosts/streams.cpp run/local_nodes.cpp run/nodes.cpp
  lab/dropper.cpp lab/lab.cpp lab/namespaces.cpp lab/netlink.cpp lab/plan.cpp
  run/collect.cpp run/node.cpp run/options.cpp run/processes.cpp run/program.cpp run/run.cpp
  run/statistics.cpp run/summary.cpp run/supervisor.cpp run/ticker.cpp)
target_compile_definitions(edgedsm PRIVATE EDGEDSM_VERSION="${PROJECT_VERSION}")
target_link_libraries(edgedsm PRIVATE edgedsm_flags edgedsm_settings multiedge_internals
  PkgConfig::lab_libraries fmt::fmt nlohmann_json::nlohmann_json)
# The command is on no data path, and optimising CLI11 and JSON would triple its build time.
target_compile_options(edgedsm PRIVATE -O0)
target_compile_options(edgedsm_flags PRIVATE -O0)

add_subdirectory(cc)
add_subdirectory(evaluate)
add_subdirectory(doctor)
add_subdirectory(profile)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
