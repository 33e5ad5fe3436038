add_library(multiedge SHARED settings/setting.cpp settings/config.cpp)
target_include_directories(multiedge PUBLIC include PRIVATE .)
target_link_libraries(multiedge PRIVATE fmt::fmt Threads::Threads)
# Lazy binding would run the dynamic linker inside a fault handler.
target_link_options(multiedge PRIVATE -Wl,-z,now)

add_subdirectory(job)
