# A project of a user's own. It takes EdgeDSM from an installed tree or, given a URL, from git.
cmake_minimum_required(VERSION 3.22)
project(Outside LANGUAGES C CXX)

if(EDGEDSM_URL)
  include(FetchContent)
  FetchContent_Declare(EdgeDSM GIT_REPOSITORY ${EDGEDSM_URL} GIT_TAG ${EDGEDSM_TAG})
  FetchContent_MakeAvailable(EdgeDSM)
else()
  find_package(EdgeDSM 0.1 REQUIRED)
endif()

add_executable(sum sum.c)
target_link_libraries(sum PRIVATE EdgeDSM::edgedsm)

add_executable(count count.c)
target_link_libraries(count PRIVATE EdgeDSM::distribute)

add_executable(ranks ranks.cpp)
target_link_libraries(ranks PRIVATE EdgeDSM::multiedge)

add_custom_target(run
  COMMAND EdgeDSM::command run -n 3 --lab namespaces $<TARGET_FILE:sum>
  COMMAND EdgeDSM::command run -n 3 --lab namespaces $<TARGET_FILE:count>
  COMMAND EdgeDSM::command run -n 3 --lab namespaces $<TARGET_FILE:ranks>)
