find_package(CLI11 REQUIRED)
pkg_check_modules(lab_libraries REQUIRED IMPORTED_TARGET libmnl libnftables)

# Command lines from the definitions of settings. The benchmarks use it too.
add_library(edgedsm_flags STATIC flags.cpp)
target_include_directories(edgedsm_flags PUBLIC .)
target_link_libraries(edgedsm_flags PUBLIC multiedge PRIVATE CLI11::CLI11 fmt::fmt)

# Headers of this folder, for layers that must not see the rest of it.
set(view ${CMAKE_CURRENT_BINARY_DIR}/layers/edgedsm_common)
file(MAKE_DIRECTORY ${view}/cc/toolchain)
foreach(header cluster.hpp system.hpp cc/toolchain/dynamic_table.hpp)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${header} ${view}/${header} SYMBOLIC)
endforeach()
add_library(edgedsm_common INTERFACE)
target_include_directories(edgedsm_common INTERFACE ${view})
target_link_libraries(edgedsm_common INTERFACE multiedge_headers)

pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)
add_library(edgedsm_elf STATIC cc/toolchain/dynamic_table.cpp)
target_link_libraries(edgedsm_elf PUBLIC PkgConfig::libelf PRIVATE edgedsm_common fmt::fmt)

# launch/ starts and supervises nodes, hosts/ does that on other machines, and run/ uses both.
edgedsm_layer(edgedsm_launch launch SEES edgedsm_common
  LIBRARIES edgedsm_elf multiedge_internals fmt::fmt
  SOURCES local_nodes.cpp node.cpp nodes.cpp processes.cpp program.cpp program_signals.cpp
  supervisor.cpp ticker.cpp)
edgedsm_layer(edgedsm_hosts hosts SEES edgedsm_launch
  LIBRARIES edgedsm_settings ICU::uc nlohmann_json::nlohmann_json
  SOURCES agent.cpp host_file.cpp line.cpp plan.cpp remote_nodes.cpp session.cpp streams.cpp)
target_compile_definitions(edgedsm_hosts PRIVATE EDGEDSM_VERSION="${PROJECT_VERSION}")
target_compile_options(edgedsm_launch PRIVATE -O0)
target_compile_options(edgedsm_hosts PRIVATE -O0)

add_executable(edgedsm
  cluster.cpp main.cpp output_file.cpp
  lab/dropper.cpp lab/lab.cpp lab/namespaces.cpp lab/netlink.cpp lab/plan.cpp lab/relay.cpp
  run/cause_words.cpp run/causes.cpp run/collect.cpp run/options.cpp run/regions.cpp run/run.cpp
  run/statistics.cpp run/summary.cpp)
target_link_libraries(edgedsm PRIVATE edgedsm_launch edgedsm_hosts)
target_compile_definitions(edgedsm PRIVATE EDGEDSM_VERSION="${PROJECT_VERSION}")
target_link_libraries(edgedsm PRIVATE edgedsm_flags edgedsm_settings multiedge_internals
  PkgConfig::lab_libraries fmt::fmt nlohmann_json::nlohmann_json)
# The command is on no data path, and optimising CLI11 and JSON would triple its build time.
target_compile_options(edgedsm PRIVATE -O0)
target_compile_options(edgedsm_flags PRIVATE -O0)

# Compiled alone: <filesystem> declares std::quoted, which would win over the other files' own.
target_sources(edgedsm PRIVATE output_clash.cpp)
set_source_files_properties(output_clash.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(calibrate)
add_subdirectory(cc)
add_subdirectory(evaluate)
add_subdirectory(doctor)
add_subdirectory(profile)
add_subdirectory(virtual_time)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
