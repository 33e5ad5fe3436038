find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)

add_library(splash_graphics STATIC file.cpp image.cpp)
target_include_directories(splash_graphics PUBLIC .)
target_link_libraries(splash_graphics PUBLIC splash_common PRIVATE PNG::PNG TIFF::TIFF)
# The checks compare pixels exactly, so an expression must round alike wherever it is inlined.
target_compile_options(splash_graphics INTERFACE -ffp-contract=off -fno-math-errno)

# graphics_fuzzer(NAME file...)
# A fuzz target made of the caller's tests/fuzz.cpp and these files.
function(graphics_fuzzer name)
  splash_fuzzer(${name} tests/fuzz.cpp ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
endfunction()
