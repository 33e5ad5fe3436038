pkg_check_modules(toml_library REQUIRED IMPORTED_TARGET tomlplusplus)

target_sources(edgedsm PRIVATE floor.cpp machine_file.cpp own_command.cpp plan.cpp projection.cpp
  reference.cpp remembered_lab.cpp virtual_cluster.cpp)
target_link_libraries(edgedsm PRIVATE PkgConfig::toml_library)
# Compiled alone: toml++ includes <iomanip>, whose std::quoted would win over the other files' own.
set_source_files_properties(machine_file.cpp reference.cpp remembered_lab.cpp TARGET_DIRECTORY edgedsm
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(edgedsm multiedge-clocks)
