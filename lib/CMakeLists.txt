# The folders that know nothing of MLIR.
file(GLOB core_sources CONFIGURE_DEPENDS
  Hardware/*.cpp Support/*.cpp Report/*.cpp Planning/*.cpp Binary/*.cpp Toolchain/*.cpp Verify/*.cpp)
add_library(KoptCore STATIC ${core_sources})
kopt_precompile(KoptCore CorePrecompiled.h)
