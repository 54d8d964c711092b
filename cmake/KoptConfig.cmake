# Kopt::Kopt is the C++ API and the C API, on the shared MLIR that the caller uses too.
# Kopt::KoptC is the C API alone, with an MLIR of its own.

include(CMakeFindDependencyMacro)
get_property(_kopt_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
include(${CMAKE_CURRENT_LIST_DIR}/KoptTargets.cmake)
get_filename_component(_kopt_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(KOPT_INCLUDE_DIRS ${_kopt_prefix}/include)
set(KOPT_TOOLS_DIR ${_kopt_prefix}/bin)
set(KOPT_LIT_DIR ${_kopt_prefix}/share/kopt)

if(CXX IN_LIST _kopt_languages AND NOT TARGET Kopt::Kopt)
  # LLVM's package runs checks that need a C compiler.
  enable_language(C)
  find_dependency(MLIR 22.1 CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
  add_library(Kopt::Kopt INTERFACE IMPORTED)
  target_link_libraries(Kopt::Kopt INTERFACE Kopt::KoptCompiler MLIR LLVM zstd lz4 dl pthread)
  target_include_directories(Kopt::Kopt INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
  target_compile_features(Kopt::Kopt INTERFACE cxx_std_17)
endif()
