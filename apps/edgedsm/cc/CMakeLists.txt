target_sources(edgedsm PRIVATE cc.cpp command_line.cpp expander.cpp tool.cpp)

# `edgedsm cc` looks for these beside the command, in the build tree as in an installed one.
set(copies)
macro(copy_for_cc source folder)
  get_filename_component(name ${source} NAME)
  list(APPEND copies ${PROJECT_BINARY_DIR}/${folder}/${name})
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/${folder}/${name} DEPENDS ${source} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${PROJECT_BINARY_DIR}/${folder}/${name})
endmacro()
foreach(header edgedsm.h edgedsm.hpp parmacs.h)
  copy_for_cc(${PROJECT_SOURCE_DIR}/dsm/include/edgedsm/${header} include/edgedsm)
endforeach()
copy_for_cc(${PROJECT_SOURCE_DIR}/dsm/parmacs/parmacs.m4 share/edgedsm)
add_custom_target(edgedsm_cc_files ALL DEPENDS ${copies})

target_sources(edgedsm PRIVATE distribute.cpp)
add_subdirectory(toolchain)
