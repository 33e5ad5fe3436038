# What `--distribute` puts before GCC's own tools, with -B.
set(folder ${PROJECT_BINARY_DIR}/lib/edgedsm/toolchain)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)

add_library(edgedsm_stand_in STATIC stand_in.cpp ../expander.cpp ../tool.cpp)
target_include_directories(edgedsm_stand_in PUBLIC ../..)
target_link_libraries(edgedsm_stand_in PUBLIC fmt::fmt)
target_compile_options(edgedsm_stand_in PRIVATE -O1)

add_library(edgedsm_rewriter STATIC aarch64.cpp assembly.cpp x86.cpp)
target_link_libraries(edgedsm_rewriter PUBLIC edgedsm_stand_in PRIVATE edgedsm_records)
target_compile_options(edgedsm_rewriter PRIVATE -O1)
# Each dialect has helpers of the same names.
set_target_properties(edgedsm_rewriter PROPERTIES UNITY_BUILD OFF)

add_executable(edgedsm_assembler assembler.cpp)
target_link_libraries(edgedsm_assembler PRIVATE edgedsm_rewriter)
target_compile_options(edgedsm_assembler PRIVATE -O0)
set_target_properties(edgedsm_assembler PROPERTIES OUTPUT_NAME as RUNTIME_OUTPUT_DIRECTORY ${folder})

add_executable(edgedsm_linker dynamic_table.cpp linker.cpp refused_imports.cpp refused_instructions.cpp)
target_link_libraries(edgedsm_linker PRIVATE edgedsm_stand_in PkgConfig::libelf)
target_compile_options(edgedsm_linker PRIVATE -O1)
set_target_properties(edgedsm_linker PROPERTIES OUTPUT_NAME collect2 RUNTIME_OUTPUT_DIRECTORY ${folder})

add_dependencies(edgedsm edgedsm_assembler edgedsm_linker)

# One list of the compiler's options, for the command and for the CMake package.
#   -fno-inline-atomics       makes calls, with their memory orders, of most atomics
#   -dP                       shows the assembler which moves are atomic, and where fences have been
#   -ftls-model=local-exec    with the next, leaves one way to thread-locals: the thread pointer
#   -mno-red-zone             or prologues would look like fences
set(options -fno-inline-atomics -dP -ftls-model=local-exec)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND options -moutline-atomics)
else()
  list(APPEND options -mno-tls-direct-seg-refs -mno-red-zone)
endif()
list(JOIN options "\",\"" quoted)
set_source_files_properties(../distribute.cpp TARGET_DIRECTORY edgedsm PROPERTIES
  COMPILE_DEFINITIONS "EDGEDSM_DISTRIBUTE_OPTIONS=\"${quoted}\"")

# EdgeDSM::distribute. The linker needs the options too, since it may compile under -flto.
add_library(edgedsm_distributed INTERFACE)
list(APPEND options $<BUILD_INTERFACE:-B${folder}/>
  $<INSTALL_INTERFACE:-B$<INSTALL_PREFIX>/lib/edgedsm/toolchain/>)
target_compile_options(edgedsm_distributed INTERFACE ${options})
target_link_options(edgedsm_distributed INTERFACE ${options})
target_link_libraries(edgedsm_distributed INTERFACE edgedsm_runtime)
add_dependencies(edgedsm_distributed edgedsm_assembler edgedsm_linker edgedsm_distribute)
set_target_properties(edgedsm_distributed PROPERTIES EXPORT_NAME distribute)
add_library(EdgeDSM::distribute ALIAS edgedsm_distributed)
install(TARGETS edgedsm_distributed EXPORT EdgeDSM)
