pkg_check_modules(capture_library REQUIRED IMPORTED_TARGET libpcap)

# Unlike the rest of the command, these handle millions of records, and so are optimised.
add_library(edgedsm_profiles OBJECT capture.cpp page_use.cpp sharing.cpp trace.cpp)
target_compile_options(edgedsm_profiles PRIVATE -O1)
target_link_libraries(edgedsm_profiles PUBLIC edgedsm_flags edgedsm_records fmt::fmt PkgConfig::capture_library)
target_sources(edgedsm PRIVATE profiles.cpp sharing_report.cpp)
target_link_libraries(edgedsm PRIVATE edgedsm_profiles)
