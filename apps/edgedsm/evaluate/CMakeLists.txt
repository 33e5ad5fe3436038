target_sources(edgedsm PRIVATE evaluate.cpp)

# The system's interpreter comes first: it is the one that has the distribution's matplotlib.
find_program(EDGEDSM_PYTHON python3 HINTS /usr/bin)
if(NOT EDGEDSM_PYTHON)
  set(EDGEDSM_PYTHON python3)
endif()
set_source_files_properties(evaluate.cpp TARGET_DIRECTORY edgedsm
  PROPERTIES COMPILE_DEFINITIONS EDGEDSM_PYTHON="${EDGEDSM_PYTHON}")

# The command finds these at ../share/edgedsm/, in the build tree as in an installed one.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${here}
  evaluate.py evaluation/*.py evaluation/*.css sweeps/*.toml)
set(copies)
foreach(file ${files})
  set(copy ${PROJECT_BINARY_DIR}/share/edgedsm/${file})
  add_custom_command(OUTPUT ${copy} DEPENDS ${here}/${file} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${here}/${file} ${copy})
  list(APPEND copies ${copy})
  get_filename_component(folder share/edgedsm/${file} DIRECTORY)
  install(FILES ${here}/${file} DESTINATION ${folder} COMPONENT evaluation)
endforeach()
add_custom_target(edgedsm_evaluation DEPENDS ${copies})
add_dependencies(edgedsm edgedsm_evaluation)

if(EDGEDSM_TESTS)
  add_subdirectory(tests)
endif()
