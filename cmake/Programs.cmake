# edgedsm_program(NAME SOURCES file... [LIBRARIES target...])
# A bundled program. Its objects are linked twice: against the DSM (target NAME) and against
# OpenMP threads (target NAME-native), so both sides of a comparison run the same code.
function(edgedsm_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  set_property(GLOBAL APPEND PROPERTY EDGEDSM_PROGRAM_NAMES ${name})
  add_library(${name}-objects OBJECT ${ARG_SOURCES})
  target_link_libraries(${name}-objects PUBLIC edgedsm_headers ${ARG_LIBRARIES})
  if(TARGET edgedsm_runtime)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${name}-objects edgedsm_runtime)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${EDGEDSM_PROGRAM_DIR})
  endif()
  add_executable(${name}-native)
  target_link_libraries(${name}-native PRIVATE ${name}-objects edgedsm_native)
  set_target_properties(${name}-native PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${EDGEDSM_PROGRAM_DIR}/native)
endfunction()
