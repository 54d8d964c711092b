cmake_minimum_required(VERSION 3.24)
project(Kopt VERSION 0.2.0 LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # With g++ and hidden visibility, MLIR's hasTrait<> silently returns false.
  message(FATAL_ERROR "kopt must be built with clang; ./dev build does so")
endif()

option(KOPT_BUILD_TESTS "Add the target `tests`" ON)
option(KOPT_ENABLE_ASSERTIONS "Check kopt's own invariants as it runs" ON)
option(KOPT_BUILD_FUZZERS "Build only the libFuzzer targets, with sanitizers" OFF)
set(KOPT_TARGET_ROOT "" CACHE PATH "For another processor, the root under which its libraries lie as the host's do")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
include(cmake/KoptLibraries.cmake)
list(TRANSFORM LLVM_INCLUDE_DIRS PREPEND "${KOPT_TARGET_ROOT}" OUTPUT_VARIABLE llvm_headers)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND "${KOPT_TARGET_ROOT}" OUTPUT_VARIABLE mlir_headers)

include_directories(include lib ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/lib)
include_directories(SYSTEM ${llvm_headers} ${mlir_headers})
add_compile_options($<IF:$<BOOL:${KOPT_ENABLE_ASSERTIONS}>,-UNDEBUG,-DNDEBUG>)
add_compile_definitions(KOPT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-unused-parameter
                    -Wno-deprecated-declarations
                    -fno-exceptions -ffunction-sections -fdata-sections)
# A result must not depend on the host, and Arm's defaults differ.
add_compile_options(-ffp-contract=off -fno-math-errno)
if(CMAKE_CXX_COMPILER_TARGET MATCHES aarch64 OR CMAKE_SYSTEM_PROCESSOR MATCHES aarch64)
  add_compile_options(-fsigned-char)
endif()
add_link_options(-fuse-ld=lld -Wl,--gc-sections)

if(KOPT_BUILD_FUZZERS)
  add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                      -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(KOPT_BUILD_FUZZERS)
  add_subdirectory(lib)
  add_subdirectory(test/fuzz)
  return()
endif()

add_subdirectory(include/kopt)
add_subdirectory(lib)
if(KOPT_TARGET_ROOT)
  return()
endif()
add_subdirectory(tools)
include(cmake/KoptInstall.cmake)
if(KOPT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
