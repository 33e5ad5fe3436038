foreach(name library_calls library_calls_fortified)
  add_executable(${name} library_calls.cpp)
  target_link_libraries(${name} PRIVATE edgedsm_runtime Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE -O1 -U_FORTIFY_SOURCE)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
# The C library's headers then call other functions: __read_chk, open64 and their kin.
target_compile_options(library_calls_fortified PRIVATE -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64)

edgedsm_pytest(library_calls test_library_calls.py)
