# The folders that know nothing of MLIR.
file(GLOB core_sources CONFIGURE_DEPENDS
  Hardware/*.cpp Support/*.cpp Report/*.cpp Packing/*.cpp Model/*.cpp Proofs/*/*.cpp Ptx/*.cpp
  Binary/*.cpp Toolchain/*.cpp Verify/*.cpp Build/*.cpp)
add_library(KoptCore STATIC ${core_sources})
kopt_precompile(KoptCore CorePrecompiled.h)
if(KOPT_BUILD_FUZZERS)
  return()
endif()

file(GLOB_RECURSE mlir_sources CONFIGURE_DEPENDS Dialect/*.cpp Conversion/*.cpp Pipeline/*.cpp Driver/*.cpp CAPI/*.cpp)
add_library(KoptCompiler STATIC ${mlir_sources})
add_dependencies(KoptCompiler KoptGenerated)
target_link_libraries(KoptCompiler PUBLIC KoptCore)
kopt_precompile(KoptCompiler MlirPrecompiled.h)

# The C API, with an MLIR of its own and no other symbol, so that it loads beside
# any other LLVM.
add_library(KoptC SHARED CAPI/Library.c)
set_target_properties(KoptC PROPERTIES OUTPUT_NAME kopt LINKER_LANGUAGE CXX)
target_link_libraries(KoptC PRIVATE KoptCompiler)
target_link_options(KoptC PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/CAPI/Exports.map
                    -Wl,-u,koptCompile -Wl,-u,koptPackingSolve -Wl,-z,defs -Wl,-z,nodelete)
kopt_link_static(KoptC)
