# Only its headers: the library is loaded by the jobs that need it.
pkg_check_modules(pmix REQUIRED pmix)

target_sources(multiedge PRIVATE collector.cpp control.cpp job.cpp key.cpp pmix.cpp)
target_include_directories(multiedge SYSTEM PRIVATE ${pmix_INCLUDE_DIRS})
target_link_libraries(multiedge PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(pmix.cpp TARGET_DIRECTORY multiedge
  PROPERTIES COMPILE_DEFINITIONS MULTIEDGE_VERSION="${PROJECT_VERSION}")
# OpenSSL's newer way to SHA-256 loads its configuration and providers, which every job would pay
# for at start-up.
set_source_files_properties(key.cpp TARGET_DIRECTORY multiedge
  PROPERTIES COMPILE_DEFINITIONS OPENSSL_API_COMPAT=10101)

# For launchers: the other end of the control channel.
add_library(multiedge_control INTERFACE)
target_include_directories(multiedge_control INTERFACE .)
target_link_libraries(multiedge_control INTERFACE multiedge)
