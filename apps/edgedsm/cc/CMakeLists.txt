target_sources(edgedsm PRIVATE cc.cpp command_line.cpp expander.cpp one_machine.cpp tool.cpp)

# `edgedsm cc` looks for these beside the command, in the build tree as in an installed one.
set(copies)
macro(copy_for_cc source folder)
  get_filename_component(name ${source} NAME)
  list(APPEND copies ${PROJECT_BINARY_DIR}/${folder}/${name})
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/${folder}/${name} DEPENDS ${source} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${PROJECT_BINARY_DIR}/${folder}/${name})
endmacro()
foreach(header edgedsm.h edgedsm.hpp pages.hpp parmacs.h policy.hpp protocol.hpp)
  copy_for_cc(${PROJECT_SOURCE_DIR}/dsm/include/edgedsm/${header} include/edgedsm)
endforeach()
file(GLOB transport_headers ${PROJECT_SOURCE_DIR}/transport/include/multiedge/*)
foreach(header ${transport_headers})
  copy_for_cc(${header} include/multiedge)
endforeach()
copy_for_cc(${PROJECT_SOURCE_DIR}/dsm/parmacs/parmacs.m4 share/edgedsm)
add_custom_target(edgedsm_cc_files ALL DEPENDS ${copies})

target_sources(edgedsm PRIVATE distribute.cpp)
add_subdirectory(toolchain)
