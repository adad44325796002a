# For FetchContent and add_subdirectory: builds the libraries with Cargo, and defines rt::rt and
# rt::static. To install rt, use `make install`.
cmake_minimum_required(VERSION 3.18)
project(rt LANGUAGES C)

find_program(RT_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" DOC "Rust's build tool" REQUIRED)
set(describe COMMAND "${PROJECT_SOURCE_DIR}/packaging/describe")
execute_process(${describe} shared OUTPUT_VARIABLE shared OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(${describe} static-needs OUTPUT_VARIABLE needs OUTPUT_STRIP_TRAILING_WHITESPACE)

set(target "${PROJECT_BINARY_DIR}/target")
set(libraries "${target}/c/lib/librt_ffi.a" "${target}/c/lib/${shared}")
file(GLOB_RECURSE sources "${PROJECT_SOURCE_DIR}/rt-*/*.rs")
add_custom_command(
  OUTPUT ${libraries}
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${RT_CARGO}" "CC=${CMAKE_C_COMPILER}"
          "${PROJECT_SOURCE_DIR}/packaging/build" "${target}"
  DEPENDS ${sources} Cargo.toml packaging/build packaging/glue.c packaging/cancellation-points
  COMMENT "Building rt with Cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(rt_libraries ALL DEPENDS ${libraries})

include(packaging/rt-targets.cmake)
_rt_add_targets("${PROJECT_SOURCE_DIR}/include" "${target}/c/lib" ${shared} "${needs}" GLOBAL)
add_dependencies(rt::rt rt_libraries)
add_dependencies(rt::static rt_libraries)
