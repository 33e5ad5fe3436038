# Built as a user would build it: from the public headers, and linked with nothing. The program
# that loads it has the runtime's symbols.
add_library(self_invalidate MODULE self_invalidate.cpp)
target_include_directories(self_invalidate PRIVATE
  ${PROJECT_SOURCE_DIR}/dsm/include ${PROJECT_SOURCE_DIR}/transport/include)
set_target_properties(self_invalidate PROPERTIES PREFIX "")
