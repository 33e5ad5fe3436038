include(common/fuzzer.cmake)

# Every folder here with a CMakeLists.txt is built: a new program is a new folder.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# ThreadSanitizer goes with no other sanitizer.
if(EDGEDSM_TESTS AND TARGET edgedsm_races AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  include(races.cmake)
endif()
