# What `--distribute` puts before GCC's own tools, with -B.
set(folder ${PROJECT_BINARY_DIR}/lib/edgedsm/toolchain)

add_library(edgedsm_stand_in STATIC stand_in.cpp ../expander.cpp ../tool.cpp)
target_include_directories(edgedsm_stand_in PUBLIC ../..)
target_link_libraries(edgedsm_stand_in PUBLIC fmt::fmt multiedge_headers)
target_compile_options(edgedsm_stand_in PRIVATE -O1)

add_library(edgedsm_rewriter STATIC aarch64.cpp aarch64_distances.cpp assembly.cpp x86.cpp
  x86_checks.cpp x86_folds.cpp)
target_link_libraries(edgedsm_rewriter PUBLIC edgedsm_stand_in PRIVATE edgedsm_records)
target_compile_options(edgedsm_rewriter PRIVATE -O1)
# Each dialect has helpers of the same names.
set_target_properties(edgedsm_rewriter PROPERTIES UNITY_BUILD OFF)

function(edgedsm_assembler target scope place)
  add_executable(${target} assembler.cpp)
  target_link_libraries(${target} PRIVATE edgedsm_rewriter)
  target_compile_definitions(${target} PRIVATE EDGEDSM_SCOPE=${scope})
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME as RUNTIME_OUTPUT_DIRECTORY ${place})
endfunction()
edgedsm_assembler(edgedsm_assembler everything ${folder})
edgedsm_assembler(edgedsm_flag_assembler flags ${folder}/flags)

add_executable(edgedsm_linker disassembly.cpp exports.cpp import_warnings.cpp linker.cpp
  refused_imports.cpp refused_instructions.cpp)
target_link_libraries(edgedsm_linker PRIVATE edgedsm_elf edgedsm_stand_in edgedsm_verdicts)
target_compile_options(edgedsm_linker PRIVATE -O1)
set_target_properties(edgedsm_linker PROPERTIES OUTPUT_NAME collect2 RUNTIME_OUTPUT_DIRECTORY ${folder})

add_dependencies(edgedsm edgedsm_assembler edgedsm_flag_assembler edgedsm_linker)

# The compiler's options, for the command and for the CMake package. Every program gets the first list.
#   -dP                           shows the assembler which moves are volatile or atomic, and where
#                                 fences have been
#   -mno-red-zone                 leaves it the space below the stack pointer
#   -fno-inline-atomics           makes calls, with their memory orders, of most atomics
#   -fasynchronous-unwind-tables  gives each function the entry in which the assembler marks it
#   -mno-tls-direct-seg-refs      makes every use of a thread-local read the thread pointer first
#   -mtls-dialect                 makes code for a shared library call __tls_get_addr
set(flag_options -dP)
set(options -fno-inline-atomics -fasynchronous-unwind-tables)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  list(APPEND options -moutline-atomics -mtls-dialect=trad)
else()
  list(APPEND flag_options -mno-red-zone)
  list(APPEND options -mno-tls-direct-seg-refs -mtls-dialect=gnu)
endif()
list(APPEND options ${flag_options})
list(JOIN options "\",\"" quoted)
list(JOIN flag_options "\",\"" quoted_for_flags)
set_source_files_properties(../distribute.cpp TARGET_DIRECTORY edgedsm PROPERTIES COMPILE_DEFINITIONS
  "EDGEDSM_DISTRIBUTE_OPTIONS=\"${quoted}\";EDGEDSM_FLAG_OPTIONS=\"${quoted_for_flags}\"")

# EdgeDSM::distribute. The linker needs the options too, since it may compile under -flto.
add_library(edgedsm_distributed INTERFACE)
list(APPEND options $<BUILD_INTERFACE:-B${folder}/>
  $<INSTALL_INTERFACE:-B$<INSTALL_PREFIX>/lib/edgedsm/toolchain/>)
target_compile_options(edgedsm_distributed INTERFACE ${options}
  $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-ftls-model=local-exec>)
# Clang would use its own assembler and linker in silence. It stops at this option, and quotes it.
target_compile_options(edgedsm_distributed INTERFACE
  "$<$<OR:$<COMPILE_LANG_AND_ID:C,Clang,IntelLLVM>,$<COMPILE_LANG_AND_ID:CXX,Clang,IntelLLVM>>:--EdgeDSM-distribute-needs-GCC-and-this-is-Clang>")
target_link_options(edgedsm_distributed INTERFACE ${options})
target_link_libraries(edgedsm_distributed INTERFACE edgedsm_runtime)
add_dependencies(edgedsm_distributed edgedsm_assembler edgedsm_linker edgedsm_distribute)
set_target_properties(edgedsm_distributed PROPERTIES EXPORT_NAME distribute)
add_library(EdgeDSM::distribute ALIAS edgedsm_distributed)
install(TARGETS edgedsm_distributed EXPORT EdgeDSM)
