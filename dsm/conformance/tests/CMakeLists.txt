add_library(incoherent MODULE faulty.cpp)
add_library(other_interface MODULE faulty.cpp)
foreach(library incoherent other_interface)
  target_include_directories(${library} PRIVATE
    ${PROJECT_SOURCE_DIR}/dsm/include ${PROJECT_SOURCE_DIR}/transport/include)
  set_target_properties(${library} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
target_compile_definitions(other_interface PRIVATE OTHER_INTERFACE)

edgedsm_pytest(conformance_test test_conformance.py)
edgedsm_pytest(protocols_test test_protocols.py)
