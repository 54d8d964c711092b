# One library for each folder. Each links, and includes, only those above it.
kopt_add_library(Support  HEADER CorePrecompiled.h)
kopt_add_library(Hardware)
kopt_add_library(Report    LINKS Support Hardware)
kopt_add_library(Packing)
kopt_add_library(Numerics)
kopt_add_library(Model     LINKS Report Numerics)
kopt_add_library(Proofs    LINKS Model)
kopt_add_library(Ptx       LINKS Model)
kopt_add_library(Device    LINKS Model)
kopt_add_library(Exec      LINKS Device)
kopt_add_library(Checks    LINKS Exec Proofs)
kopt_add_library(Symbolic  LINKS Model)
kopt_add_library(Hangs     LINKS Checks Symbolic)
kopt_add_library(Launches  LINKS Hangs)
kopt_add_library(Verdict   LINKS Launches)
kopt_add_library(Binary    LINKS Report)
kopt_add_library(Toolchain LINKS Report)
kopt_add_library(Verify    LINKS Verdict Ptx Binary)
kopt_add_library(Build     LINKS Verify Toolchain)
add_library(KoptCore INTERFACE)
target_link_libraries(KoptCore INTERFACE KoptBuild KoptPacking)
if(KOPT_BUILD_FUZZERS)
  return()
endif()

# The rest use MLIR.
kopt_add_library(Dialect    LINKS Packing Proofs Ptx HEADER MlirPrecompiled.h)
add_dependencies(KoptDialect KoptGenerated)
kopt_add_library(Conversion LINKS Dialect)
kopt_add_library(Pipeline   LINKS Conversion Build)
kopt_add_library(Driver     LINKS Pipeline)
kopt_add_library(CAPI       LINKS Driver)
add_library(KoptCompiler INTERFACE)
target_link_libraries(KoptCompiler INTERFACE KoptCAPI)

install(TARGETS ${kopt_libraries} KoptCore KoptCompiler EXPORT Kopt INCLUDES DESTINATION include)

# The C API, with an MLIR of its own and no other symbol, so that it loads beside
# any other LLVM.
add_library(KoptC SHARED CAPI/Library.c)
set_target_properties(KoptC PROPERTIES OUTPUT_NAME kopt LINKER_LANGUAGE CXX)
target_link_libraries(KoptC PRIVATE KoptCompiler)
set(exports -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/CAPI/Exports.map
            -Wl,-u,koptCompile -Wl,-u,koptPackingSolve -Wl,-u,koptRequirementsCreate
            -Wl,-z,defs -Wl,-z,nodelete)
target_link_options(KoptC PRIVATE ${exports})
kopt_link_static(KoptC)

# For the Python package. Its symbols have other libraries' names, so it stands apart.
set(cute_runtime ${PROJECT_SOURCE_DIR}/python/cute_runtime.c)
add_library(KoptCuteRuntime MODULE ${cute_runtime})
set_target_properties(KoptCuteRuntime PROPERTIES OUTPUT_NAME kopt_cute)
add_dependencies(KoptC KoptCuteRuntime)

# The same for a manylinux wheel. KOPT_PORTABLE_CC is a compiler that links against
# glibc 2.28, whichever the host has.
if(KOPT_PORTABLE_CC)
  kopt_static_closure(archives ${KOPT_LLVM_LIBRARIES} ${KOPT_MLIR_LIBRARIES})
  list(TRANSFORM kopt_libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE own)
  set(inputs ${PROJECT_SOURCE_DIR}/python/old_glibc.c ${own} ${archives} ${KOPT_ZLIB} ${KOPT_ZSTD} ${KOPT_LZ4})
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/portable/libkopt.so
    COMMAND ${KOPT_PORTABLE_CC} -shared -O2 -s -o ${PROJECT_BINARY_DIR}/portable/libkopt.so ${inputs}
            ${KOPT_LIBSTDCXX} -lunwind -Wl,--gc-sections ${exports}
    DEPENDS ${inputs} VERBATIM)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/portable/libkopt_cute.so
    COMMAND ${KOPT_PORTABLE_CC} -shared -O2 -s -o ${PROJECT_BINARY_DIR}/portable/libkopt_cute.so ${cute_runtime}
    DEPENDS ${cute_runtime} VERBATIM)
  add_custom_target(KoptPortable DEPENDS ${PROJECT_BINARY_DIR}/portable/libkopt.so
                                         ${PROJECT_BINARY_DIR}/portable/libkopt_cute.so)
endif()
