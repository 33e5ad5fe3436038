target_sources(multiedge PRIVATE control.cpp job.cpp)

# For launchers: the other end of the control channel.
add_library(multiedge_control INTERFACE)
target_include_directories(multiedge_control INTERFACE .)
target_link_libraries(multiedge_control INTERFACE multiedge)
