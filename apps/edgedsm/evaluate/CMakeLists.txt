target_sources(edgedsm PRIVATE evaluate.cpp)

# The system's interpreter comes first: it is the one that has the distribution's matplotlib.
find_program(EDGEDSM_PYTHON python3 HINTS /usr/bin)
if(NOT EDGEDSM_PYTHON)
  set(EDGEDSM_PYTHON python3)
endif()
set_source_files_properties(evaluate.cpp TARGET_DIRECTORY edgedsm
  PROPERTIES COMPILE_DEFINITIONS EDGEDSM_PYTHON="${EDGEDSM_PYTHON}")

# The command finds these at ../share/edgedsm/, in the build tree as in an installed one.
set(bench ${PROJECT_SOURCE_DIR}/bench)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${bench}
  ${bench}/evaluate.py ${bench}/evaluation/*.py ${bench}/evaluation/*.css ${bench}/sweeps/*.toml)
set(copies)
foreach(file ${files})
  set(copy ${PROJECT_BINARY_DIR}/share/edgedsm/${file})
  add_custom_command(OUTPUT ${copy} DEPENDS ${bench}/${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${bench}/${file} ${copy})
  list(APPEND copies ${copy})
  get_filename_component(folder share/edgedsm/${file} DIRECTORY)
  install(FILES ${bench}/${file} DESTINATION ${folder} COMPONENT evaluation)
endforeach()
add_custom_target(edgedsm_evaluation DEPENDS ${copies})
add_dependencies(edgedsm edgedsm_evaluation)
