foreach(tool kopt kopt-ptxas kopt-lsp-server)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE KoptCompiler)
  kopt_link_static(${tool} MLIRLspServerLib LLVMSupportLSP)
  # Relocating a position-independent program takes longer than a cache hit.
  set_target_properties(${tool} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_link_options(${tool} PRIVATE -no-pie)
  install(TARGETS ${tool})
endforeach()

# A plugin must share the host's MLIR.
add_library(KoptPlugin MODULE KoptPlugin.cpp)
set_target_properties(KoptPlugin PROPERTIES PREFIX "")
target_link_libraries(KoptPlugin PRIVATE KoptCompiler MLIR LLVM ${KOPT_ZSTD_SHARED} ${KOPT_LZ4_SHARED})
install(TARGETS KoptPlugin LIBRARY DESTINATION lib)
