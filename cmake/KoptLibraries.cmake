# How kopt's libraries are compiled, and how its programs are linked.

find_library(KOPT_ZLIB NAMES libz.a z REQUIRED)
find_library(KOPT_ZSTD NAMES libzstd.a zstd REQUIRED)
find_library(KOPT_LZ4 NAMES liblz4.a lz4 REQUIRED)

# A precompiled header takes a pass file from 20 s to about 2.
function(kopt_precompile target)
  target_precompile_headers(${target} ${ARGN})
  # apt dates a header by its package, so after an upgrade ninja would keep a
  # precompiled header that clang refuses.
  target_compile_options(${target} PRIVATE -fpch-instantiate-templates "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

# The library of one folder of lib/. It shares the precompiled header of the last
# library that named one.
function(kopt_add_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" HEADER LINKS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(Kopt${folder} STATIC ${sources})
  list(TRANSFORM given_LINKS PREPEND Kopt)
  target_link_libraries(Kopt${folder} PUBLIC ${given_LINKS})
  if(given_HEADER)
    kopt_precompile(Kopt${folder} PRIVATE ${given_HEADER})
    set(kopt_header_owner Kopt${folder} PARENT_SCOPE)
  else()
    kopt_precompile(Kopt${folder} REUSE_FROM ${kopt_header_owner})
  endif()
  set(kopt_libraries ${kopt_libraries} Kopt${folder} PARENT_SCOPE)
endfunction()

# The archives behind the given MLIR and LLVM targets. Debian's static MLIR
# targets all name the shared LLVM, so CMake cannot be left to follow them.
function(kopt_static_closure result)
  set(pending ${ARGN})
  set(seen)
  set(archives)
  while(NOT pending STREQUAL "")
    list(POP_FRONT pending library)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
    if(library IN_LIST seen OR NOT library MATCHES "^(MLIR|LLVM)." OR NOT TARGET "${library}")
      continue()
    endif()
    list(APPEND seen ${library})
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      get_target_property(archive ${library} LOCATION)
      list(APPEND archives ${KOPT_TARGET_ROOT}${archive})
      get_target_property(dependencies ${library} INTERFACE_LINK_LIBRARIES)
      list(APPEND pending ${dependencies})
    endif()
  endwhile()
  set(${result} ${archives} PARENT_SCOPE)
endfunction()

# Linked statically, a program starts in a fifth of the time and needs only libc.
function(kopt_link_static target)
  kopt_static_closure(archives ${KOPT_LLVM_LIBRARIES} ${KOPT_MLIR_LIBRARIES} ${ARGN})
  target_link_libraries(${target} PRIVATE ${archives} ${KOPT_ZLIB} ${KOPT_ZSTD} ${KOPT_LZ4} dl pthread)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
endfunction()

set(KOPT_LLVM_LIBRARIES
  LLVMDebugInfoDWARF LLVMIRReader LLVMLinker LLVMObject LLVMPasses
  LLVMNVPTXCodeGen LLVMNVPTXDesc LLVMNVPTXInfo LLVMFrontendOpenMP)

set(KOPT_MLIR_LIBRARIES
  MLIRAffineToStandard MLIRArithToLLVM MLIRArithTransforms MLIRBuiltinToLLVMIRTranslation
  MLIRComplexToLLVM MLIRControlFlowToLLVM MLIRFuncInlinerExtension MLIRFuncToLLVM
  MLIRGPUToLLVMIRTranslation MLIRGPUToNVVMTransforms MLIRGPUTransforms MLIRIndexToLLVM
  MLIRLLVMIRTransforms MLIRLLVMToLLVMIRTranslation MLIRMathToLLVM MLIRMemRefToLLVM
  MLIRMemRefTransforms MLIRNVGPUToNVVM MLIRNVVMTarget MLIRNVVMToLLVM MLIRNVVMToLLVMIRTranslation
  MLIROptLib MLIRReconcileUnrealizedCasts MLIRRegisterAllDialects MLIRRegisterAllExtensions
  MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM
  MLIRVectorToLLVM MLIRVectorToSCF)
