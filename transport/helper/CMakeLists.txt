# The library looks for it here, relative to itself, in the build tree as in an installed one.
add_executable(multiedge-open-socket open_socket.c)
set_target_properties(multiedge-open-socket PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${EDGEDSM_PROGRAM_DIR}/helpers INSTALL_RPATH "")
target_link_options(multiedge-open-socket PRIVATE -pie -Wl,-z,relro,-z,now)
add_dependencies(multiedge multiedge-open-socket)
