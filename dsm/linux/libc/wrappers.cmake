# They define the very functions that fortified headers would define inline.
set_source_files_properties(linux/libc/io_wrappers.cpp linux/libc/process_wrappers.cpp
  linux/libc/stdio_wrappers.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
# AddressSanitizer calls some of these before it has mapped its shadow. They are weak, so they also
# cannot be compiled in one batch with the wrappers that replace them.
set_source_files_properties(linux/libc/table_wrappers.cpp PROPERTIES
  COMPILE_OPTIONS "-U_FORTIFY_SOURCE;-fno-sanitize=all")

# The names of the system calls, from the headers of the machine that we build for.
separate_arguments(c_flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${c_flags} -E -dM -include sys/syscall.h -xc /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" names "${macros}")
list(SORT names)
list(TRANSFORM names REPLACE "#define SYS_(.+)" "{SYS_\\1, \"\\1\"},")
list(JOIN names "\n" rows)
file(CONFIGURE OUTPUT generated/system_call_names.inc CONTENT "${rows}\n")
set_source_files_properties(linux/libc/system_calls.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# What becomes of a symbol that has no wrapper. The linker asks, and so does each node.
add_library(edgedsm_verdicts STATIC linux/libc/calls/verdict.cpp)
target_include_directories(edgedsm_verdicts PUBLIC linux/libc/calls)
set_target_properties(edgedsm_verdicts PROPERTIES CXX_VISIBILITY_PRESET hidden)
