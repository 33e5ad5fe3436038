# What `--distribute` puts before GCC's own tools, with -B.
set(folder ${PROJECT_BINARY_DIR}/lib/edgedsm/toolchain)

add_library(edgedsm_stand_in STATIC stand_in.cpp ../expander.cpp ../tool.cpp)
target_include_directories(edgedsm_stand_in PUBLIC ../..)
target_link_libraries(edgedsm_stand_in PUBLIC fmt::fmt)
target_compile_options(edgedsm_stand_in PRIVATE -O0)

add_executable(edgedsm_linker linker.cpp)
target_link_libraries(edgedsm_linker PRIVATE edgedsm_stand_in)
target_compile_options(edgedsm_linker PRIVATE -O0)
set_target_properties(edgedsm_linker PROPERTIES OUTPUT_NAME collect2 RUNTIME_OUTPUT_DIRECTORY ${folder})

add_dependencies(edgedsm edgedsm_linker)
