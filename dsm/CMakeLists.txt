add_library(edgedsm_headers INTERFACE)
target_include_directories(edgedsm_headers INTERFACE include)

# The command checks the DSM's settings without linking the runtime, which takes over `main`.
add_library(edgedsm_settings STATIC settings/settings.cpp)
target_include_directories(edgedsm_settings PUBLIC settings)
target_link_libraries(edgedsm_settings PUBLIC multiedge)

add_subdirectory(native)
