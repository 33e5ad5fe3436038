# Language level, warnings and the layout of the build tree, which mirrors an installed one.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# Where `edgedsm run NAME` looks for bundled programs.
set(EDGEDSM_PROGRAM_DIR ${PROJECT_BINARY_DIR}/libexec/edgedsm)

option(EDGEDSM_WERROR "Treat compiler warnings as errors" OFF)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${EDGEDSM_WERROR}>:-Werror>)
# Calls inside a shared library may be inlined.
add_compile_options(-fno-semantic-interposition)
# A cross linker looks for a library's own libraries under its sysroot, not in the run path.
if(CMAKE_CROSSCOMPILING)
  add_link_options(LINKER:-rpath-link,${PROJECT_BINARY_DIR}/lib)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
# From 12.2 on, <fmt/core.h> declares fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2)
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json REQUIRED)
