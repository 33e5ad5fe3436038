# edgedsm_layer(TARGET FOLDER [SOURCES file...] [SEES target...] [LIBRARIES target...])
# One layer of the design, as a library of objects. Its headers are named "FOLDER/file.hpp", and only
# the layer itself and those that list it under SEES, directly or not, can find them: the include
# path holds a link to that one folder, and never its parent. SOURCES are relative to FOLDER.
# Declare layers from the top down: a test checks that none can include one that is declared later.
function(edgedsm_layer target folder)
  cmake_parse_arguments(ARG "" "" "SOURCES;SEES;LIBRARIES" ${ARGN})
  set(view ${CMAKE_CURRENT_BINARY_DIR}/layers/${target})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  list(TRANSFORM ARG_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/)
  add_library(${target} OBJECT ${ARG_SOURCES})
  target_include_directories(${target} PUBLIC ${view})
  target_link_libraries(${target} PUBLIC ${ARG_SEES} ${ARG_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY EDGEDSM_LAYERS ${target})
  set_target_properties(${target} PROPERTIES LAYER_NAME ${folder} LAYER_VIEW ${view})
endfunction()
